"""Corrects a stored cruise. It needs neither the ROIs nor the model."""

import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

from plankwatch.alarms import Alarms
from plankwatch.autodeck import clock
from plankwatch.config import Config
from plankwatch.errors import PlankwatchError
from plankwatch.files import printable
from plankwatch.read.ecotaxa_labels import validated_labels
from plankwatch.sensors.files import LogFiles
from plankwatch.store.connections import open_for_reading
from plankwatch.store.corrections import Corrections
from plankwatch.store.database import Database
from plankwatch.store.entries import Entries
from plankwatch.store.journal import Journal
from plankwatch.store.ledger import Ledger
from plankwatch.store.logbook import Logbook
from plankwatch.store.models import Models
from plankwatch.store.records import TowRecord
from plankwatch.store.state import sole_use
from plankwatch.store.survey import Survey
from plankwatch.store.tallies import Tallies

_LOGS = """SELECT name, readings, first_at, last_at, skipped, problem FROM logs
           WHERE kind != 'frames' AND readings > 0 ORDER BY first_at"""
_LOG_NAMES = "SELECT DISTINCT name FROM log_files WHERE kind != 'frames' AND readings > 0"
_COVERAGE = """SELECT tow, count(*), count(depth_m), count(latitude), min(captured_at) AS first_at FROM rois
               GROUP BY tow ORDER BY first_at"""


class Coverage(NamedTuple):
    tow: str
    rois: int
    with_depth: int
    with_position: int
    first_at: datetime


class Log(NamedTuple):
    name: str
    readings: int
    first_at: datetime
    last_at: datetime
    skipped: int
    problem: str | None


@dataclass(frozen=True)
class Wishes:
    """What a config cannot say."""

    tows: Sequence[str] = ()  # only these
    year: int | None = None  # in which they began
    groups: Mapping[str, Sequence[str]] = field(default_factory=dict)
    labels: Path | None = None  # an EcoTaxa export
    forget: Sequence[str] = ()
    undo: int | None = None


class Amended(NamedTuple):
    correction: int | None  # its number, if anything changed
    logs: list[Log]
    coverage: list[Coverage]
    problems: list[str]


@contextmanager
def stored_cruise(path: Path, say: Callable[[str], None]) -> Iterator[tuple[Database, Models, Logbook]]:
    """For changing it while no daemon runs. The derived tables are brought up to date afterwards."""
    if not path.is_file():
        raise PlankwatchError(f"There is no database at {path}.")
    with sole_use(path, patience_s=0), closing(Database(path, patience_s=0)) as database:
        logbook, models = Logbook(database), Models(database)
        if loss := Entries(database, logbook, Journal(database), {}).catch_up():
            say(f"{loss} Use `plankwatch run --once` for the ROIs.")
        yield database, models, logbook
        Tallies(Ledger(database, models), models.monitor.shift).save()
        Survey(database, logbook, models).update()


def amend(config: Config, wishes: Wishes | None = None, say: Callable[[str], None] = print) -> Amended:
    """Settings go to the tows that are wished for, or else to those below `config.rois`, or else to all."""
    wishes = wishes or Wishes()
    if config.feeds and not config.rois:
        raise PlankwatchError(f"{config.feeds[0][1].source} is a live feed. Give it to `plankwatch run`.")
    with stored_cruise(config.db, say) as (database, models, logbook):
        ledger = Ledger(database, models)
        tows = _chosen(list(ledger.tows.values()), config, wishes.tows)
        with database.transaction():
            corrections = Corrections(database, models, ledger, logbook)
            if wishes.undo is not None:
                corrections.undo(wishes.undo)
            for name in (name if "://" in name else str(Path(name).absolute()) for name in wishes.forget):
                logbook.forget(name)
                corrections.note("log", name, None)
            years = _years(ledger, tows, wishes.year)
            for tow in tows:
                settings = config.given_for(tow.name) | years.get(tow.tow_id, {})
                if "excluded" in settings:  # Periods add up.
                    known = logbook.given(tow.tow_id).get("excluded", [])
                    settings["excluded"] = known + [period for period in settings["excluded"] if period not in known]
                corrections.set_for_tow(tow.tow_id, settings)
            groups = models.monitor.groups | {name: list(members) for name, members in wishes.groups.items()}
            corrections.set_for_all({"filters": config.filters or models.monitor.filters, "groups": groups})
            if wishes.labels:
                corrections.add_labels(
                    validated_labels(wishes.labels, database.connection, say), printable(wishes.labels)
                )
            before = set(database.rows(_LOG_NAMES))
            problems = LogFiles(config.log_sources, logbook, Alarms()).read_all(threading.Event())
            for (name,) in sorted(set(database.rows(_LOG_NAMES)) - before):
                corrections.note("log", None, name)
    with open_for_reading(config.db) as sql:
        logs = [Log(*row) for row in sql.execute(_LOGS).fetchall()]
        coverage = [Coverage(*row) for row in sql.execute(_COVERAGE).fetchall()]
    return Amended(corrections.number if corrections.steps else None, logs, coverage, list(problems.values()))


def _chosen(tows: list[TowRecord], config: Config, names: Sequence[str]) -> list[TowRecord]:
    if strange := {*config.tows, *names} - {tow.name for tow in tows}:
        where = "--tow" if min(strange) in names else "[tows]"
        raise PlankwatchError(f"{where} names {min(strange)}, but the tows are: {', '.join(t.name for t in tows)}.")
    below = [tow for tow in tows if config.rois and Path(tow.source).is_relative_to(config.rois.resolve())]
    return [tow for tow in tows if tow.name in names] or below or tows


def _years(ledger: Ledger, tows: Sequence[TowRecord], year: int | None) -> dict[int, dict[str, Any]]:
    """A tow after New Year began in the next one."""
    days = {tow.tow_id: [f.day for f in ledger.folders.values() if f.tow_id == tow.tow_id] for tow in tows}
    firsts = {tow_id: clock.first_day(own) for tow_id, own in days.items() if own}
    if year is None or not firsts:
        return {}
    began = clock.first_day(firsts.values())
    return {tow_id: {"true_year": year + (first < began)} for tow_id, first in firsts.items()}
