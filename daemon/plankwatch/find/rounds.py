"""Decides which folder to look at when, and queues what is new in it."""

import itertools
import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from plankwatch.alarms import Alarms
from plankwatch.autodeck.tree import HourFolder, walk
from plankwatch.classify.devices import usable_cores
from plankwatch.errors import UndatedFolderError
from plankwatch.find.folder import Folder
from plankwatch.find.frame_logs import FrameLogs
from plankwatch.find.inbox import BACKLOG_LIMIT, Inbox
from plankwatch.find.register import Register
from plankwatch.find.sighting import Sighting
from plankwatch.pace import Pace
from plankwatch.progress import Progress
from plankwatch.store.ledger import Ledger

_ACTIVE_S = 20  # A folder is listed again and again for this long after its last new file.
_MOST_ACTIVE = 4
_REFILL_BELOW = min(2000 * usable_cores(), BACKLOG_LIMIT // 2)  # to last the readers while a folder is scanned
_LATELY_NS = 10 * 10**9
_MISSED = -1  # in place of the time of a folder that could not be scanned


class Rounds:
    """For the finder's thread alone."""

    def __init__(
        self, root: Path, register: Register, ledger: Ledger, frame_logs: FrameLogs, inbox: Inbox, progress: Progress
    ) -> None:
        self.folders: dict[str, Folder] = {}
        self.is_final = False  # Nobody is still writing, so what cannot be dated now never can.
        self._root = root
        self._register = register
        self._ledger = ledger
        self._frame_logs = frame_logs
        self._inbox = inbox
        self._progress = progress
        self._live_after_ns = time.time_ns()
        self._changed_ns: dict[Folder, int] = {}  # as each was when it was last scanned
        self._behind: dict[Folder, int | None] = {}  # with its unqueued files, once counted; the last is next
        self._open: set[Folder] = set()
        self._active: dict[Folder, float] = {}  # with the time of its last new file; the newest is last
        self._newest: Folder | None = None  # the last that was active
        self._sweeps = itertools.count()
        self._tree_problems: list[str] = []
        self._unlistable: dict[Folder, str] = {}
        self._undated: dict[Folder, str] = {}

    @property
    def backlog(self) -> int:
        return sum(len(f.busy) for f in self._open) + sum(count or 0 for count in self._behind.values())

    def chores(self) -> list[tuple[Pace, Callable[[], None]]]:
        """With no folder active, their paces add up to about a hundredth of a core."""
        return [
            (Pace(50, 0.5, 10), lambda: self.walk() if self._active else None),
            (Pace(200, 0.5, 10), lambda: None if self._active else self.walk()),
            (Pace(10, 0.5, 5), partial(self._scan_active, thorough=False)),
            (Pace(100, 2), partial(self._scan_active, thorough=True)),
            (Pace(400, 0.5), self._scan_newest),
            (Pace(400, 1), self._sweep),
        ]

    def is_done(self) -> bool:
        return not self._behind and not any(folder.busy for folder in self._open)

    def is_caught_up(self, place: HourFolder, but_for: int) -> bool:
        """Whether all its files are recorded, but for so many."""
        folder, in_doubt = self.folders[place.path], (self._behind, self._unlistable, self._undated)
        return folder.busy_new <= but_for and not any(folder in some for some in in_doubt)

    def walk(self) -> None:
        tree = walk(self._root)
        self._tree_problems = tree.problems
        if not tree.changed_ns and not tree.problems and (self.folders or self._register.knows_tows()):
            self._tree_problems = [f"{self._root} has lost all its tows. Is the share still mounted?"]
        if new := [place for place in tree.changed_ns if place.path not in self.folders]:
            self._register.add(new)
            for folder in self._undated:  # They may date it.
                self._changed_ns.pop(folder, None)
            self.folders |= {place.path: Folder(place, self._register, self._ledger) for place in new}
        self._frame_logs.notice(tree.frame_logs)
        oldest_first = sorted(tree.changed_ns, key=lambda place: (tree.changed_ns[place], place))
        found = {self.folders[place.path]: tree.changed_ns[place] for place in oldest_first}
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

    def work_on_backlog(self, settling: int) -> bool:
        """Queue the newest folder that is behind if there is room, or else count one. False if neither is needed."""
        if self._behind and len(self._inbox) + settling < _REFILL_BELOW:
            self._scan(next(reversed(self._behind)), thorough=True, backlog=True)
            return True
        for folder, count in self._behind.items():
            if count is None:
                self._behind[folder] = 0
                with self.looking_at(folder):
                    self._behind[folder] = folder.count_undone()
                return True
        return False

    @contextmanager
    def looking_at(self, folder: Folder) -> Iterator[None]:
        """A folder that cannot be read or dated costs no other, and is looked at again."""
        self._open.add(folder)
        try:
            yield
        except FileNotFoundError:
            self.look_again(folder)
        except OSError as error:
            self._unlistable[folder] = f"{folder.path} cannot be read: {error.strerror}."
            self.look_again(folder)
        except UndatedFolderError as error:
            if self.is_final:
                raise
            self._undated[folder] = str(error)

    def look_again(self, folder: Folder) -> None:
        """At the next walk. An hour with only a frame log has no folder to miss."""
        if self._changed_ns.get(folder):
            self._changed_ns[folder] = _MISSED

    def queue(self, sightings: Sequence[Sighting]) -> None:
        for path in {s.folder_path for s in sightings if s.appeared_ms is not None and not s.replaces}:
            self._activate(self.folders[path])
        for sighting in self._inbox.put(sightings):
            folder = self.folders[sighting.folder_path]
            folder.release(sighting, recorded=False)
            self._behind[folder] = (self._behind.get(folder) or 0) + 1

    def take_stock(self, alarms: Alarms) -> None:
        self._active = {f: since for f, since in self._active.items() if time.monotonic() - since < _ACTIVE_S}
        for folder in [f for f in self._open if not f.busy and f not in self._active and f is not self._newest]:
            folder.close()
            self._open.remove(folder)
        alarms.set("source", next(iter([*self._tree_problems, *self._unlistable.values()]), None))
        alarms.set("undated", next(iter(self._undated.values()), None))

    def _scan_active(self, *, thorough: bool) -> None:
        for folder in list(self._active):
            self._scan(folder, thorough=thorough)

    def _scan_newest(self) -> None:
        """A change in the last hour must not wait for the sweep, also where folder times do not move."""
        if self._newest and self._newest not in self._active:
            self._scan(self._newest, thorough=True)

    def _sweep(self) -> None:
        """Look through one quiet folder, for changed files and for a share whose folder times do not move."""
        if quiet := [f for f in self.folders.values() if f not in self._active and f not in self._behind]:
            self._scan(quiet[next(self._sweeps) % len(quiet)], thorough=True)

    def _scan(self, folder: Folder, *, thorough: bool, backlog: bool = False) -> None:
        fresh_after_ns: float = 0
        if folder in self._behind:  # Its first scan must be thorough, and must tell live files from old ones.
            fresh_after_ns = math.inf if backlog and folder not in self._active else self._live_after_ns
            thorough = True
            del self._behind[folder]
        self._unlistable.pop(folder, None)
        self._undated.pop(folder, None)
        with self.looking_at(folder):
            self.queue(folder.scan(fresh_after_ns=fresh_after_ns, thorough=thorough))
        self._progress.beat("find")

    def _activate(self, folder: Folder) -> None:
        self._active.pop(folder, None)
        self._active[folder], self._newest = time.monotonic(), folder
        if len(self._active) > _MOST_ACTIVE:
            del self._active[next(iter(self._active))]
