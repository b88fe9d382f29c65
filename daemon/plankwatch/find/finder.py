"""Decides which folder to look at when. Scans are the truth; events only bring a look forward."""

import heapq
import itertools
import math
import os
import queue
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from plankwatch.alarms import Alarms
from plankwatch.autodeck.names import HOUR_FOLDER, is_meant_as_roi
from plankwatch.autodeck.tree import HourFolder, walk
from plankwatch.errors import UndatedFolderError
from plankwatch.files import printable
from plankwatch.find.folder import Folder
from plankwatch.find.frame_logs import FrameLogs
from plankwatch.find.inbox import Inbox
from plankwatch.find.register import Register
from plankwatch.find.sighting import Sighting
from plankwatch.pace import Pace
from plankwatch.progress import Progress
from plankwatch.store.ledger import Ledger

_TICK_S = 0.1
_ACTIVE_S = 300  # A folder is listed again and again for this long after its last new file.
_MOST_ACTIVE = 4
_REFILL_BELOW = 4000
_MOST_HINTS = 10_000
_LAST_FRAMES_S = 2.0
_LATELY_NS = 10 * 10**9
_MISSED = -1  # in place of the time of a folder that could not be scanned
_FEW = 50  # files that may be on their way while a folder counts as caught up


class Finder:
    """All of its state belongs to the thread in `run`. Other threads post to it with `hint`, `defer` and `confirm`."""

    def __init__(
        self,
        root: Path,
        register: Register,
        ledger: Ledger,
        frame_logs: FrameLogs,
        inbox: Inbox,
        alarms: Alarms,
        progress: Progress,
    ) -> None:
        self.backlog = 0  # files found and not yet recorded
        self.strays = 0
        self.frame_logs = frame_logs
        self._root = root
        self._register = register
        self._ledger = ledger
        self._inbox = inbox
        self._alarms = alarms
        self._progress = progress
        self._is_final = False
        self._live_after_ns = time.time_ns()
        self._mail: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()
        self._folders: dict[str, Folder] = {}
        self._changed_ns: dict[Folder, int] = {}  # as each was when it was last scanned
        self._behind: dict[Folder, int | None] = {}  # with its unqueued files, once counted; the last is next
        self._open: set[Folder] = set()
        self._active: dict[Folder, float] = {}  # with the time of its last new file; the newest is last
        self._settling: dict[Sighting, float] = {}  # with the time of its next look
        self._next_looks: list[tuple[float, int, Sighting]] = []
        self._serial = itertools.count()
        self._sweeps = itertools.count()
        self._tree_problems: list[str] = []
        self._unlistable: dict[Folder, str] = {}
        self._undated: dict[Folder, str] = {}
        self._walk_pace = Pace(50, 0.5, 10)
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
        self._is_final = once
        self._progress.beat("find")
        self._walk_pace.run_if_due(self._walk)
        chores: list[tuple[Pace, Callable[[], None]]] = [
            (self._walk_pace, self._walk),
            (Pace(10, 0.5, 5), partial(self._scan_active, thorough=False)),
            (Pace(100, 2), partial(self._scan_active, thorough=True)),
            (Pace(200, 1), self._sweep),
        ]
        bookkeeping = Pace(20, _TICK_S)
        while not stop.is_set():
            self._progress.beat("find")
            worked = self._work_on_backlog() | self._read_frames()
            if once and not worked and not self._behind and not any(folder.busy for folder in self._open):
                break
            self._read_mail(0 if worked else _TICK_S)
            self._wake_settled()
            if self._walk_wanted and not once:
                self._walk()
            for pace, chore in () if once else chores:
                pace.run_if_due(chore)
            bookkeeping.run_if_due(self._take_stock)
        if not once:
            self._read_last_frames()
        self._take_stock()

    def _read_last_frames(self) -> None:
        """So that the last ROIs before a stop have their depth and volume."""
        self._read_mail(0)
        self._walk()
        deadline = time.monotonic() + _LAST_FRAMES_S
        while time.monotonic() < deadline and self._read_frames():
            pass

    def _read_frames(self) -> bool:
        """False if no frame log is due."""
        if place := self.frame_logs.next_due(self._is_caught_up):
            with self._looking_at(self._folders[place.path]):
                self.frame_logs.read_on(place, final=self._is_final)
        return place is not None

    def _read_mail(self, wait_s: float) -> None:
        try:
            self._mail.get(timeout=wait_s)()
            for _ in range(min(self._mail.qsize(), 1000)):
                self._mail.get_nowait()()
        except queue.Empty:
            pass

    def _walk(self) -> None:
        self._walk_wanted = False
        tree = walk(self._root)
        self._tree_problems = tree.problems
        if not tree.changed_ns and not tree.problems and (self._folders or self._register.knows_tows()):
            self._tree_problems = [f"{self._root} has lost all its tows. Is the share still mounted?"]
        if new := [place for place in tree.changed_ns if place.path not in self._folders]:
            self._register.add(new)
            self._changed_ns = {
                f: ns for f, ns in self._changed_ns.items() if f not in self._undated
            }  # They may date it.
            self._folders |= {place.path: Folder(place, self._register, self._ledger) for place in new}
        self.frame_logs.notice(tree.frame_logs)
        oldest_first = sorted(tree.changed_ns, key=lambda place: (tree.changed_ns[place], place))
        found = {self._folders[place.path]: tree.changed_ns[place] for place in oldest_first}
        self._unlistable = {folder: cause for folder, cause in self._unlistable.items() if folder in found}
        self._undated = {folder: cause for folder, cause in self._undated.items() if folder in found}
        # One that has gone is forgotten, so that it is scanned when it is back.
        known = {folder: changed_ns for folder, changed_ns in self._changed_ns.items() if folder in found}
        if not known or len(found) - len(known) > _MOST_ACTIVE:  # At a start, or when a share has been mounted.
            self._behind |= dict.fromkeys(folder for folder in found if folder not in known)
            for folder in list(found)[-1:]:
                self._activate(folder)
            self._changed_ns = found | known
            self._live_after_ns = max(self._live_after_ns, time.time_ns() - _LATELY_NS)
            return
        self._changed_ns = known
        for folder, changed_ns in found.items():
            # An active folder is listed anyway. Its change stays unnoted, so it gets a last scan when it goes quiet.
            if folder not in known or (folder not in self._active and known[folder] != changed_ns):
                if folder not in known:
                    self._activate(folder)
                was_missed, self._changed_ns[folder] = known.get(folder, _MISSED) == _MISSED, changed_ns
                self._scan(folder, thorough=was_missed)

    def _work_on_backlog(self) -> bool:
        """Queue the newest folder that is behind if there is room, or else count one. False if neither is needed."""
        if self._behind and len(self._inbox) + len(self._settling) < _REFILL_BELOW:
            self._scan(next(reversed(self._behind)), thorough=True, backlog=True)
            return True
        for folder, count in self._behind.items():
            if count is None:
                self._behind[folder] = 0
                with self._looking_at(folder):
                    self._behind[folder] = folder.count_undone()
                return True
        return False

    def _is_caught_up(self, place: HourFolder) -> bool:
        folder, most = self._folders[place.path], 0 if self._is_final else _FEW
        return folder.busy_new <= most and not any(folder in s for s in (self._behind, self._unlistable, self._undated))

    def _scan_active(self, *, thorough: bool) -> None:
        for folder in list(self._active):
            self._scan(folder, thorough=thorough)

    def _sweep(self) -> None:
        """Look through one quiet folder, for changed files and for a share whose folder times do not move."""
        if quiet := [f for f in self._folders.values() if f not in self._active and f not in self._behind]:
            self._scan(quiet[next(self._sweeps) % len(quiet)], thorough=True)

    def _scan(self, folder: Folder, *, thorough: bool, backlog: bool = False) -> None:
        fresh_after_ns: float = 0
        if folder in self._behind:  # Its first scan must be thorough, and must tell live files from old ones.
            fresh_after_ns = math.inf if backlog and folder not in self._active else self._live_after_ns
            thorough = True
            del self._behind[folder]
        self._unlistable.pop(folder, None)
        self._undated.pop(folder, None)
        with self._looking_at(folder):
            self._queue(folder.scan(fresh_after_ns=fresh_after_ns, thorough=thorough))
        self._progress.beat("find")

    @contextmanager
    def _looking_at(self, folder: Folder) -> Iterator[None]:
        """A folder that cannot be read or dated costs no other, and is looked at again."""
        self._open.add(folder)
        try:
            yield
        except FileNotFoundError:
            self._look_again(folder)
        except OSError as error:
            self._unlistable[folder] = f"{folder.path} cannot be read: {error.strerror}."
            self._look_again(folder)
        except UndatedFolderError as error:
            if self._is_final:
                raise
            self._undated[folder] = str(error)

    def _look_again(self, folder: Folder) -> None:
        """At the next walk. An hour with only a frame log has no folder to miss."""
        if self._changed_ns.get(folder):
            self._changed_ns[folder] = _MISSED

    def _activate(self, folder: Folder) -> None:
        self._active.pop(folder, None)
        self._active[folder] = time.monotonic()
        if len(self._active) > _MOST_ACTIVE:
            del self._active[next(iter(self._active))]

    def _queue(self, sightings: Sequence[Sighting]) -> None:
        for path in {s.folder_path for s in sightings if s.appeared_ms is not None and not s.replaces}:
            self._activate(self._folders[path])
        for sighting in self._inbox.put(sightings):
            folder = self._folders[sighting.folder_path]
            folder.release(sighting, recorded=False)
            self._behind[folder] = (self._behind.get(folder) or 0) + 1

    def _on_hint(self, path: str, closed: bool) -> None:
        above, name = os.path.dirname(path), printable(os.path.basename(path))
        if (folder := self._folders.get(above)) is None:
            self._walk_wanted |= HOUR_FOLDER.fullmatch(name) is not None
        elif is_meant_as_roi(name):
            if name not in folder.busy:
                with self._looking_at(folder):
                    found = folder.check(name)
                    for sighting in found:
                        sighting.closed = closed
                    self._queue(found)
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
                self._folders[sighting.folder_path].release(sighting, recorded=False)
                self._look_again(self._folders[sighting.folder_path])  # It may be the share that has blinked.
            else:
                self._settle(sighting, sighting.wait_s)

    def _on_confirmed(self, sightings: Sequence[Sighting]) -> None:
        for sighting in sightings:
            self._folders[sighting.folder_path].release(sighting, recorded=True)
            if sighting.touched:
                self._on_hint(f"{sighting.folder_path}/{sighting.name}", sighting.closed)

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
            self._queue(ready)

    def _take_stock(self) -> None:
        # The newest active folder stays so, since a quiet hour's next ROI must not wait for the sweep.
        for folder, since in list(self._active.items())[:-1]:
            if time.monotonic() - since > _ACTIVE_S:
                del self._active[folder]
        for folder in [f for f in self._open if not f.busy and f not in self._active]:
            folder.close()
            self._open.remove(folder)
        self.backlog = sum(len(f.busy) for f in self._open) + sum(count or 0 for count in self._behind.values())
        self.strays = sum(folder.strays for folder in self._folders.values())
        self._alarms.set("source", next(iter([*self._tree_problems, *self._unlistable.values()]), None))
        self._alarms.set("undated", next(iter(self._undated.values()), None))
