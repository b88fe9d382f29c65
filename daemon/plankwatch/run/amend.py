"""Adds sensors, navigation and settings to a stored cruise. It needs neither the ROIs nor the model."""

import threading
from collections.abc import Sequence
from contextlib import closing
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from plankwatch.alarms import Alarms
from plankwatch.config import Config
from plankwatch.errors import PlankwatchError
from plankwatch.sensors.files import LogFiles
from plankwatch.store.database import Database
from plankwatch.store.entries import Entries
from plankwatch.store.journal import Journal
from plankwatch.store.ledger import Ledger
from plankwatch.store.logbook import Logbook
from plankwatch.store.models import Models
from plankwatch.store.state import sole_use
from plankwatch.store.survey import Survey
from plankwatch.store.tallies import Tallies

_LOGS = """SELECT name, readings, first_at, last_at, skipped, problem FROM logs
           WHERE kind != 'frames' AND readings > 0 ORDER BY first_at"""
_COVERAGE = "SELECT tow, count(*), count(depth_m), count(latitude) FROM rois GROUP BY tow ORDER BY min(captured_at)"


class Coverage(NamedTuple):
    tow: str
    rois: int
    with_depth: int
    with_position: int


class Log(NamedTuple):
    name: str
    readings: int
    first_at: datetime
    last_at: datetime
    skipped: int
    problem: str | None


def amend(config: Config, forget: Sequence[str] = ()) -> tuple[list[Log], list[Coverage], list[str]]:
    """Returns the logs and each tow's coverage afterwards, and what was wrong with any of the files.

    Settings go to the tows below `config.rois`, or to all if none is there.
    """
    if config.feeds and not config.rois:
        raise PlankwatchError(f"{config.feeds[0][1].source} is a live feed. Give it to `plankwatch run`.")
    if not config.db.is_file():
        raise PlankwatchError(f"There is no database at {config.db}.")
    with sole_use(config.db, patience_s=0), closing(Database(config.db)) as database:
        logbook = Logbook(database)
        loss = Entries(database, logbook, Journal(database), {}).catch_up()
        with database.snapshot() as sql:
            tows = sql.execute("SELECT tow_id, tow, source FROM tow_folders").fetchall()
        if strange := config.tows.keys() - {name for _, name, _ in tows}:
            raise PlankwatchError(f"[tows] names {min(strange)}, but the tows are: {', '.join(t[1] for t in tows)}.")
        for name in forget:
            logbook.forget(name if "://" in name else str(Path(name).absolute()))
        below = [tow for tow in tows if config.rois and Path(tow[2]).is_relative_to(config.rois.resolve())]
        for tow_id, name, _ in below or tows:
            logbook.configure(tow_id, config.given_for(name))
        problems = LogFiles(config.log_sources, logbook, Alarms()).read_all(threading.Event())
        models = Models(database)
        if config.filters:
            models.refilter(config.filters)
        Tallies(Ledger(database, models), models.monitor.shift).save()
        Survey(database, logbook, models).update()
        with database.snapshot() as sql:
            logs = [Log(*row) for row in sql.execute(_LOGS).fetchall()]
            coverage = [Coverage(*row) for row in sql.execute(_COVERAGE).fetchall()]
        return logs, coverage, [*filter(None, [loss]), *problems.values()]
