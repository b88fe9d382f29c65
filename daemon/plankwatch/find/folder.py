"""One hour folder, held against what the ledger has of it."""

import os
from collections.abc import Iterable

from plankwatch.autodeck import clock
from plankwatch.autodeck.names import RoiName, is_meant_as_roi, parse_roi_name
from plankwatch.autodeck.tree import HourFolder
from plankwatch.files import TRY_AGAIN, Stamp, printable, stamp_of
from plankwatch.find.register import Register
from plankwatch.find.sighting import Sighting
from plankwatch.store.ledger import Ledger
from plankwatch.store.records import OTHER_MODEL

_NOT_WRITTEN_AGAIN = "gone since its hour was written anew, as by a second extraction"


class Folder:
    """Its names are in memory only while it is open, so memory does not grow with the cruise."""

    def __init__(self, place: HourFolder, register: Register, ledger: Ledger) -> None:
        self.place = place
        self.path = place.path
        self.busy: dict[str, Sighting] = {}
        self.busy_new = 0  # those of them that the ledger has no row for
        self.strays = 0
        self._register = register
        self._ledger = ledger
        self._recorded: dict[str, Stamp] | None = None
        self._owners: dict[RoiName, str] = {}

    def close(self) -> None:
        assert not self.busy
        self._recorded, self._owners = None, {}

    def count_undone(self) -> int:
        return sum(self._open().get(name, (OTHER_MODEL,))[0] == OTHER_MODEL for name in self._list())

    def scan(self, *, fresh_after_ns: float, thorough: bool) -> list[Sighting]:
        """New files, and if `thorough` changed ones too. Those written after `fresh_after_ns` are fresh."""
        if not (names := self._list()):
            return []
        gone = self._sight_gone(names) if thorough else []
        return gone + self._sight_present(names - self.busy.keys(), fresh_after_ns, thorough)

    def check(self, name: str) -> list[Sighting]:
        """The file, if it is new or has changed."""
        return self._sight([name], fresh=True) if name not in self._open() or self._has_changed(name) else []

    def release(self, sighting: Sighting, *, recorded: bool) -> None:
        del self.busy[sighting.name]
        self.busy_new -= not sighting.replaces
        if recorded:
            self._open()[sighting.name] = sighting.stamp
        counts = not sighting.reason if recorded else sighting.replaces
        if sighting.roi and not counts and self._owners.get(sighting.roi) == sighting.name:
            del self._owners[sighting.roi]

    def _list(self) -> set[str]:
        listed = {name if name.isascii() else printable(name) for name in os.listdir(self.path)}
        unknown = listed - self.busy.keys() - (self._recorded or {}).keys()
        strays = {name for name in unknown if not is_meant_as_roi(name)}
        self.strays = len(strays)
        return listed - strays

    def _open(self) -> dict[str, Stamp]:
        if self._recorded is None:
            record = self._register.find(self.place)
            classified, rejected = self._ledger.known_files(record.folder_id) if record else ({}, {})
            self._recorded = classified | rejected
            self._owners = {roi: name for name in classified if (roi := parse_roi_name(name))}
            if self._owners:  # The settings may date it differently now.
                self._register.enter(self.place, min(self._owners).clock_ms)
        return self._recorded

    def _sight_present(self, names: set[str], fresh_after_ns: float, thorough: bool) -> list[Sighting]:
        recorded = self._open()
        wanted = names - recorded.keys()
        if thorough:
            wanted.update(name for name in names & recorded.keys() if self._has_changed(name))
        # Of a TIFF and its conversion, the TIFF comes first and is the one that counts.
        ordered = sorted(wanted, key=lambda name: (".tif" not in name.lower(), name))
        if fresh_after_ns in (0, float("inf")):
            return self._sight(ordered, fresh=not fresh_after_ns)
        fresh = [name for name in ordered if self._status(name, "st_ctime_ns") > fresh_after_ns]
        return self._sight(fresh, fresh=True) + self._sight((n for n in ordered if n not in self.busy), fresh=False)

    def _sight_gone(self, names: set[str]) -> list[Sighting]:
        """Classified files that a second extraction of the hour did not make again, and would now count twice.

        That is when all the files here are younger than those that have gone, and cover most of their time.
        Files that were only deleted, to make room, keep their results.
        """
        recorded = self._open()
        gone = {name: roi for roi, name in self._owners.items() if name not in names and name not in self.busy}
        if not gone:
            return []
        youngest_ns = max(recorded[name][1] for name in gone)
        if any(self._status(name, "st_mtime_ns") <= youngest_ns for name in names):
            return []
        clocks_ms = [roi.clock_ms for name in names if (roi := parse_roi_name(name))]
        first_ms, last_ms = min(clocks_ms, default=1), max(clocks_ms, default=0)
        covered = sum(first_ms <= roi.clock_ms <= last_ms for roi in gone.values())
        if 2 * covered < len(gone) or 10 * len(clocks_ms) < covered:  # A few late files are no extraction.
            return []
        sightings = self._sight(gone, fresh=False)
        for sighting in sightings:
            sighting.reason = _NOT_WRITTEN_AGAIN
        return sightings

    def _sight(self, names: Iterable[str], *, fresh: bool) -> list[Sighting]:
        if not (rois := {name: parse_roi_name(name) for name in names}):
            return []
        folder_id = self._register.enter(self.place, next((roi.clock_ms for roi in rois.values() if roi), None))
        appeared_ms = clock.now_ms() if fresh else None
        recorded = self._open()
        for name, roi in rois.items():
            sighting = self.busy[name] = Sighting(folder_id, self.path, name, roi, appeared_ms, name in recorded)
            self.busy_new += not sighting.replaces
            if roi is None:
                sighting.reason = "the name is not roi.TTTTTTTTCC with a time of day, so it has no capture time"
            elif (owner := self._owners.setdefault(roi, name)) != name:
                sighting.reason = f"another copy of {owner}"
        return [self.busy[name] for name in rois]

    def _has_changed(self, name: str) -> bool:
        if self._open()[name] == TRY_AGAIN:  # A name that does not parse never will, and a copy stays a copy.
            return (roi := parse_roi_name(name)) is not None and roi not in self._owners
        try:
            status = os.stat(f"{self.path}/{name}")
        except OSError:
            return False
        return self._open()[name] != stamp_of(status)

    def _status(self, name: str, field: str) -> int:
        try:
            return int(getattr(os.stat(f"{self.path}/{name}"), field))
        except OSError:
            return 0
