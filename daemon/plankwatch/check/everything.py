"""Runs every check that the ones before it leave possible. It changes nothing, and does not disturb a daemon."""

import tempfile
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from plankwatch.check import computer, instrument
from plankwatch.check.findings import Finding
from plankwatch.config import Config
from plankwatch.errors import PlankwatchError
from plankwatch.publish.monitor import ask_status
from plankwatch.run.root import watched_root
from plankwatch.run.setup import Setup, set_up
from plankwatch.store.database import Database
from plankwatch.store.state import sole_use


def check(config: Config, days: float, rate_per_s: float, listen_s: float) -> Iterator[Finding]:
    """For a cruise of `days` at `rate_per_s` ROIs."""
    status, setup = ask_status(config.db), None
    try:
        setup = set_up(config, may_be_away=True)
    except PlankwatchError as error:
        yield Finding("FAIL", "model" if config.rois else "share", str(error))
    with (
        tempfile.TemporaryDirectory() as folder,
        sole_use(path := Path(folder, "scratch.duckdb")),
        closing(Database(path)) as scratch,
    ):
        if setup:
            yield from _with_model(setup, scratch, days, rate_per_s)
        if not status:  # A second listener would take datagrams away from the daemon.
            yield from instrument.check_logs(config, scratch, listen_s)
    yield computer.check_database(config, setup and setup.model, is_running=bool(status))
    if status:
        yield Finding("ok", "daemon", "It is running, so its alarms stand in for the checks of the ports and the GPS.")
        yield from (Finding("FAIL", name.split()[0], text) for name, text in status.alarms.items())
    else:
        yield from computer.check_ports(config)


def _with_model(setup: Setup, scratch: Database, days: float, rate_per_s: float) -> Iterator[Finding]:
    config, root, model, labels = setup
    text = f"{model.name} ({model.sha256[:12]}) has {len(labels.names)} classes."
    yield Finding("warn", "model", f"{text} {model.card.notice}") if model.card.notice else Finding("ok", "model", text)
    try:
        watched_root(root, may_be_away=False)
    except PlankwatchError as error:
        yield Finding("FAIL", "share", str(error))
    else:
        finding, tree = instrument.check_share(root)
        yield finding
        finding, sample = instrument.check_roi(setup, tree)
        yield finding
        if sample:
            yield instrument.check_time(setup, tree, sample, scratch)
        yield instrument.check_volume(config, tree)
    yield from computer.check_speed(model, rate_per_s)
    yield computer.check_disk(config, model, days, rate_per_s)
