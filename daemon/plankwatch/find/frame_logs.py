"""Follows Autodeck's frame logs."""

import math
import os
import time
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

from plankwatch.alarms import Alarms
from plankwatch.autodeck.frames import parse_frame
from plankwatch.autodeck.names import DAY_MS
from plankwatch.autodeck.tree import FrameLog, HourFolder
from plankwatch.errors import UndatedFolderError, UnusableLogError
from plankwatch.files import lies_within, printable
from plankwatch.find.register import Register
from plankwatch.sensors.follow import Passage, read_on
from plankwatch.store.logbook import Logbook
from plankwatch.store.readings import Readings


class FrameLogs:
    """An hour's frames are read only once its ROIs are, or water that nobody has looked at would count as empty."""

    def __init__(self, root: Path, register: Register, logbook: Logbook, alarms: Alarms) -> None:
        self.grew = -math.inf  # when a log last gave new frames while we watched, on the monotonic clock
        self._root = root
        self._register = register
        self._logbook = logbook
        self._alarms = alarms
        self._at_start: Mapping[HourFolder, FrameLog] | None = None
        self._seen: Mapping[HourFolder, FrameLog] = {}
        self._due: dict[HourFolder, FrameLog] = {}

    def notice(self, logs: Mapping[HourFolder, FrameLog]) -> None:
        """The logs that a walk of the tree found."""
        self._at_start = logs if self._at_start is None else self._at_start
        self._due |= {place: log for place, log in logs.items() if self._seen.get(place) != log}
        self._seen = logs

    def next_due(self, is_caught_up: Callable[[HourFolder], bool]) -> HourFolder | None:
        """The hour of the newest log that has changed."""
        return max(filter(is_caught_up, self._due), key=lambda place: self._due[place].stamp[1], default=None)

    def read_on(self, place: HourFolder, *, final: bool) -> None:
        found = self._due.pop(place)
        name, alarm = printable(found.path), f"frames {printable(found.path)}"
        log = self._logbook.find_frames(folder_id := self._register.enter(place, None), name)
        try:
            if os.path.islink(found.path) and not lies_within(found.path, self._root):
                raise UnusableLogError("it is a link that leads out of the watched folder")
            if read_on(found.path, log, partial(self._parse, place), self._logbook, final=final):
                self._due[place] = found
        except UnusableLogError as error:
            self._logbook.refuse(log, str(error))
        except UndatedFolderError:
            self._due[place] = found
            raise
        except OSError as error:
            self._alarms.set(alarm, f"{name} cannot be read: {error.strerror}.")
            self._seen = {other: log for other, log in self._seen.items() if other != place}
            return
        now = self._logbook.find_frames(folder_id, name)
        self._alarms.set(alarm, now.complaint)
        if now.readings != log.readings and found != (self._at_start or {}).get(place):
            self.grew = time.monotonic()
        if now.last_ms is not None:  # The settings may date it differently now.
            self._register.enter(place, now.last_ms % DAY_MS)

    def _parse(self, place: HourFolder, passage: Passage) -> Readings:
        readings, clocks_ms = Readings([]), []
        for number, line in enumerate(passage.lines, passage.lines_before + 1):
            if frame := parse_frame(line):
                clocks_ms.append(frame[0])
                readings.numbers.append(frame[1])
            elif line.strip():
                readings.skip(number, f"{line[:40]!r} is not a frame, such as ctd22454510:3.55,16.84,0.85")
        if (
            passage.ends_open
            and parse_frame(passage.lines[-1])
            and passage.lines[-1].count(",") < passage.head[0].count(",")
        ):
            del clocks_ms[-1], readings.numbers[-1]
        if clocks_ms:
            readings.at_ms = self._register.instants_ms(place, clocks_ms)
        return readings
