"""Every tow's tally, and the stored shifts that follow from them."""

import numpy as np

from plankwatch.config import ShiftSettings
from plankwatch.store.ledger import Ledger
from plankwatch.store.records import Counts
from plankwatch.store.tally import Tally


class Tallies:
    """For one thread. Making it writes nothing."""

    def __init__(self, ledger: Ledger, shift: ShiftSettings) -> None:
        self.by_tow: dict[int, Tally] = {}
        self._ledger = ledger
        self._shift = shift
        self._wholly_stale: set[int] = set()
        self.reload()

    def reload(self) -> None:
        self._ledger.recount.clear()
        self._wholly_stale = set(self._ledger.stale_tows)
        self.by_tow = {}
        self.add(self._ledger.counts(self._shift.step_s * 1000))
        for tally in self.by_tow.values():
            tally.forget_changes()

    def add(self, counts: Counts) -> set[int]:
        """Returns the tows that they belong to."""
        tow_ids = set(np.unique(counts.tow_id).tolist())
        for tow_id in tow_ids:
            self.by_tow[tow_id] = self._of(tow_id)
            self.by_tow[tow_id].add(counts)
        return tow_ids

    def save(self) -> None:
        """Bring the stored shifts level with the stored ROIs."""
        for tow_id in self._wholly_stale | (self._ledger.stale_tows & self.by_tow.keys()):
            self._ledger.save_shifts(self._of(tow_id).take_update(complete=tow_id in self._wholly_stale))
        self._wholly_stale.clear()

    def _of(self, tow_id: int) -> Tally:
        model = self._ledger.model_of(tow_id)
        return self.by_tow.get(tow_id) or Tally(tow_id, model.labels, model.law, self._shift)
