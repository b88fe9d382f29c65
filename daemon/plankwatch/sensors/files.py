"""Follows the sensor and navigation files that the config names."""

import glob
import os
import threading
from collections.abc import Sequence
from functools import partial

from plankwatch.alarms import Alarms
from plankwatch.config import LogSource
from plankwatch.errors import UnusableLogError
from plankwatch.files import Stamp, printable, stamp_of
from plankwatch.progress import Progress
from plankwatch.sensors.cnv import is_cnv, parse_cnv
from plankwatch.sensors.follow import Passage, read_on
from plankwatch.sensors.nmea import is_nmea, parse_nmea
from plankwatch.sensors.table import parse_table
from plankwatch.store.logbook import Logbook
from plankwatch.store.readings import Readings
from plankwatch.store.records import LogKind

_POLL_S = 0.5


def parse_file(passage: Passage, kind: LogKind, source: LogSource) -> Readings:
    if is_cnv(passage.head):
        return parse_cnv(passage, kind, source)
    if kind == "navigation" and not source.columns and is_nmea(passage.head):
        return parse_nmea(passage, source)
    return parse_table(passage, kind, source)


class LogFiles:
    """A file that cannot be used raises an alarm of its own, and costs no other."""

    def __init__(self, sources: Sequence[tuple[LogKind, LogSource]], logbook: Logbook, alarms: Alarms) -> None:
        self._sources = [(kind, source) for kind, source in sources if not source.is_feed]
        self._logbook = logbook
        self._alarms = alarms
        self._problems: dict[str, str] = {}
        self._refused: dict[str, Stamp] = {}

    def run(self, progress: Progress, stop: threading.Event) -> None:
        while not stop.is_set():
            progress.beat("logs")
            if not self.look(final=False):
                stop.wait(_POLL_S)
        self.look(final=False)

    def read_all(self, stop: threading.Event) -> dict[str, str]:
        """Read every file to its end. Returns what is wrong, by alarm name."""
        while not stop.is_set() and self.look(final=True):
            pass
        return self._problems

    def look(self, *, final: bool) -> bool:
        """Read the next part of each file. True if more is waiting."""
        more, problems, seen = False, {}, set()
        for kind, source in self._sources:
            if not (paths := _matching(source.source)):
                problems[f"{kind} {source.source}"] = f"There is no file {source.source}, so it gives no {kind}."
            for path in paths:
                if (name := f"{kind} {printable(path)}") in seen:  # The first entry that matches a file holds.
                    continue
                seen.add(name)
                try:
                    more |= self._read_on(name, path, kind, source, final)
                except OSError as error:
                    problems[name] = f"{printable(path)} cannot be read: {error.strerror}."
                    continue
                if complaint := self._logbook.find(kind, printable(path)).complaint:
                    problems[name] = complaint
        for name in self._problems | problems:
            self._alarms.set(name, problems.get(name))
        self._problems = problems
        return more

    def _read_on(self, name: str, path: str, kind: LogKind, source: LogSource, final: bool) -> bool:
        if self._refused.get(name) == (stamp := stamp_of(os.stat(path))):
            return False
        stored = self._logbook.find(kind, printable(path))
        log = stored.read_with(source.model_dump_json(exclude={"source"}))
        try:
            return read_on(path, log, partial(parse_file, kind=kind, source=source), self._logbook, final=final)
        except UnusableLogError as error:
            self._refused[name] = stamp
            self._logbook.refuse(stored, str(error))
            return False


def _matching(pattern: str) -> list[str]:
    if os.path.isdir(pattern):
        pattern = f"{glob.escape(pattern)}/*"
    elif os.path.exists(pattern):
        return [os.path.abspath(pattern)]
    return sorted(os.path.abspath(path) for path in glob.glob(pattern) if not os.path.isdir(path))
