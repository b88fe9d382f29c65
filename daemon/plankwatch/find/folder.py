"""One hour folder, held against what the ledger has of it."""

import os
from collections.abc import Iterable

from plankwatch.autodeck import clock
from plankwatch.autodeck.names import RoiName, is_meant_as_roi, parse_roi_name
from plankwatch.autodeck.tree import HourFolder
from plankwatch.files import stamp_of
from plankwatch.find.register import Register
from plankwatch.find.sighting import Sighting
from plankwatch.store.ledger import Ledger
from plankwatch.store.records import TRY_AGAIN, Stamp


class Folder:
    """Its names are in memory only while it is open, so memory does not grow with the cruise."""

    def __init__(self, place: HourFolder, register: Register, ledger: Ledger) -> None:
        self.place = place
        self.path = place.path
        self.busy: dict[str, Sighting] = {}
        self.strays = 0
        self._register = register
        self._ledger = ledger
        self._recorded: dict[str, Stamp] | None = None
        self._owners: dict[RoiName, str] = {}

    def close(self) -> None:
        assert not self.busy
        self._recorded, self._owners = None, {}

    def count_unrecorded(self) -> int:
        names = self._list()
        return len(names - self._open().keys()) if names else 0

    def scan(self, *, fresh_after_ns: float, thorough: bool) -> list[Sighting]:
        """New files, and if `thorough` changed ones too. Those written after `fresh_after_ns` are fresh."""
        if not (names := self._list()):
            return []
        recorded = self._open()
        names -= self.busy.keys()
        wanted = names - recorded.keys()
        if thorough:
            wanted.update(name for name in names & recorded.keys() if self._has_changed(name))
        # Of a TIFF and its conversion, the TIFF comes first and is the one that counts.
        ordered = sorted(wanted, key=lambda name: (".tif" not in name.lower(), name))
        if fresh_after_ns in (0, float("inf")):
            return self._sight(ordered, fresh=not fresh_after_ns)
        fresh = [name for name in ordered if self._written_ns(name) > fresh_after_ns]
        return self._sight(fresh, fresh=True) + self._sight((n for n in ordered if n not in self.busy), fresh=False)

    def check(self, name: str) -> list[Sighting]:
        """The file, if it is new or has changed."""
        return self._sight([name], fresh=True) if name not in self._open() or self._has_changed(name) else []

    def release(self, sighting: Sighting, *, recorded: bool) -> None:
        del self.busy[sighting.name]
        if recorded:
            self._open()[sighting.name] = sighting.stamp
        counts = not sighting.reason if recorded else sighting.replaces
        if sighting.roi and not counts and self._owners.get(sighting.roi) == sighting.name:
            del self._owners[sighting.roi]

    def _list(self) -> set[str]:
        listed = set(os.listdir(self.path))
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

    def _sight(self, names: Iterable[str], *, fresh: bool) -> list[Sighting]:
        if not (rois := {name: parse_roi_name(name) for name in names}):
            return []
        folder_id = self._register.enter(self.place, next((roi.clock_ms for roi in rois.values() if roi), None))
        appeared_ms = clock.now_ms() if fresh else None
        recorded = self._open()
        for name, roi in rois.items():
            sighting = self.busy[name] = Sighting(folder_id, self.path, name, roi, appeared_ms, name in recorded)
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

    def _written_ns(self, name: str) -> int:
        try:
            return os.stat(f"{self.path}/{name}").st_ctime_ns
        except OSError:
            return 0
