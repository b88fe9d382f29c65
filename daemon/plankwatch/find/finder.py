"""The thread that finds files and follows each until it is recorded. Events only bring a look forward."""

import heapq
import itertools
import os
import queue
import threading
import time
from collections.abc import Callable, Sequence
from functools import partial

from plankwatch.alarms import Alarms
from plankwatch.autodeck.names import HOUR_FOLDER, is_meant_as_roi
from plankwatch.files import printable
from plankwatch.find.frame_logs import FrameLogs
from plankwatch.find.rounds import Rounds
from plankwatch.find.sighting import Sighting
from plankwatch.pace import Pace
from plankwatch.progress import Progress

_TICK_S, _IDLE_TICK_S = 0.1, 0.25
_MOST_HINTS = 10_000
_LAST_FRAMES_S = 2.0
_FEW = 50  # files that may be on their way while a folder counts as caught up


class Finder:
    """All of its state belongs to the thread in `run`. Other threads post to it with `hint`, `defer` and `confirm`."""

    def __init__(self, rounds: Rounds, frame_logs: FrameLogs, alarms: Alarms, progress: Progress) -> None:
        self.backlog = 0  # files found and not yet recorded
        self.strays = 0
        self.frame_logs = frame_logs
        self._rounds = rounds
        self._alarms = alarms
        self._progress = progress
        self._mail: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()
        self._settling: dict[Sighting, float] = {}  # with the time of its next look
        self._next_looks: list[tuple[float, int, Sighting]] = []
        self._serial = itertools.count()
        self._walk_wanted = False

    def hint(self, path: str, closed: bool) -> None:
        if self._mail.qsize() < _MOST_HINTS:
            self._mail.put(partial(self._on_hint, path, closed))

    def defer(self, sightings: Sequence[Sighting]) -> None:
        """These are not whole yet, or are gone."""
        self._mail.put(partial(self._on_deferred, sightings))

    def confirm(self, sightings: Sequence[Sighting]) -> None:
        """These are committed."""
        self._mail.put(partial(self._on_confirmed, sightings))

    def run(self, stop: threading.Event, *, once: bool) -> None:
        """Find files until `stop` is set or, if `once`, until all that were there are recorded."""
        rounds, bookkeeping = self._rounds, Pace(20, _TICK_S)
        rounds.is_final, chores = once, [] if once else rounds.chores()
        self._progress.beat("find")
        rounds.walk()
        while not stop.is_set():
            self._progress.beat("find")
            worked = rounds.work_on_backlog(len(self._settling)) | self._read_frames()
            if once and not worked and rounds.is_done():
                break
            self._read_mail(0 if worked else _TICK_S if once or self.backlog else _IDLE_TICK_S)
            self._wake_settled()
            if self._walk_wanted and not once:
                self._walk_wanted = False
                rounds.walk()
            for pace, chore in chores:
                pace.run_if_due(chore)
            bookkeeping.run_if_due(self._take_stock)
        if not once:
            self._read_last_frames()
        self._take_stock()

    def _read_last_frames(self) -> None:
        """So that the last ROIs before a stop have their depth and volume."""
        self._read_mail(0)
        self._rounds.walk()
        deadline = time.monotonic() + _LAST_FRAMES_S
        while time.monotonic() < deadline and self._read_frames():
            pass

    def _read_frames(self) -> bool:
        """False if no frame log is due."""
        is_caught_up = partial(self._rounds.is_caught_up, but_for=0 if self._rounds.is_final else _FEW)
        if place := self.frame_logs.next_due(is_caught_up):
            with self._rounds.looking_at(self._rounds.folders[place.path]):
                self.frame_logs.read_on(place, final=self._rounds.is_final)
        return place is not None

    def _read_mail(self, wait_s: float) -> None:
        try:
            self._mail.get(timeout=wait_s)()
            for _ in range(min(self._mail.qsize(), 1000)):
                self._mail.get_nowait()()
        except queue.Empty:
            pass

    def _on_hint(self, path: str, closed: bool) -> None:
        above, name = os.path.dirname(path), printable(os.path.basename(path))
        if (folder := self._rounds.folders.get(above)) is None:
            self._walk_wanted |= HOUR_FOLDER.fullmatch(name) is not None
        elif is_meant_as_roi(name):
            if name not in folder.busy:
                with self._rounds.looking_at(folder):
                    found = folder.check(name)
                    for sighting in found:
                        sighting.closed = closed
                    self._rounds.queue(found)
                return
            sighting = folder.busy[name]
            sighting.closed, sighting.touched = closed, True
            if sighting in self._settling:
                self._settle(sighting, 0)

    def _on_deferred(self, sightings: Sequence[Sighting]) -> None:
        for sighting in sightings:
            if sighting.touched:
                self._settle(sighting, 0)
            elif sighting.wait_s is None:
                (folder := self._rounds.folders[sighting.folder_path]).release(sighting, recorded=False)
                self._rounds.look_again(folder)  # It may be the share that has blinked.
            else:
                self._settle(sighting, sighting.wait_s)

    def _on_confirmed(self, sightings: Sequence[Sighting]) -> None:
        for sighting in sightings:
            self._rounds.folders[sighting.folder_path].release(sighting, recorded=True)
            if sighting.touched:
                self._on_hint(sighting.path, sighting.closed)

    def _settle(self, sighting: Sighting, wait_s: float) -> None:
        due = self._settling[sighting] = time.monotonic() + wait_s
        heapq.heappush(self._next_looks, (due, next(self._serial), sighting))

    def _wake_settled(self) -> None:
        ready = []
        while self._next_looks and self._next_looks[0][0] <= time.monotonic():
            due, _, sighting = heapq.heappop(self._next_looks)
            if self._settling.get(sighting) == due:  # Otherwise an event has brought its look forward.
                del self._settling[sighting]
                sighting.touched = False
                ready.append(sighting)
        if ready:
            self._rounds.queue(ready)

    def _take_stock(self) -> None:
        self._rounds.take_stock(self._alarms)
        self.backlog = self._rounds.backlog
        self.strays = sum(folder.strays for folder in self._rounds.folders.values())
