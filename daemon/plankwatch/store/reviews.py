"""Chooses ROIs for review, and stores what a reviewer decides. The model's answers are never changed."""

import threading
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from plankwatch.autodeck import clock
from plankwatch.errors import PlankwatchError
from plankwatch.store import fixed
from plankwatch.store.database import Database
from plankwatch.store.journal import Entry, Journal

Purpose = Literal["targeted", "random", "group"]
Row = dict[str, Any]
SCREEN = 48  # ROIs
_GROUPS, _GROUPED_ROIS = 20, 3000


class Decision(NamedTuple):
    folder_id: int
    name: str
    label: str | None  # None for "not the class that was looked for"


class Reviews:
    def __init__(self, database: Database, journal: Journal) -> None:
        self._db = database
        self._journal = journal
        self._numbering = threading.Lock()

    def candidates(self, tow: str, label: str) -> list[Row]:
        """Those with the class among their three most likely, the likeliest first (Plonus et al. 2021)."""
        return self._rows("candidates", tow=tow, label=label, most=SCREEN)

    def next_of_sample(self, tow: str) -> list[Row]:
        """The order is a hash of the names, so it is random, and the same at every visit."""
        return sorted(self._rows("next_of_sample", tow=tow, most=SCREEN), key=lambda row: row["label"])

    def groups(self, tow: str) -> list[list[Row]]:
        """Of a sample of the ROIs that have no name yet."""
        from plankwatch.science.likeness import group_alike  # SciPy is slow to import.

        if not (rows := self._rows("unnamed", tow=tow, most=_GROUPED_ROIS)):
            return []
        scores, looks = (np.array([row.pop(key) for row in rows]) for key in ("scores", "looks"))
        return [[rows[index] for index in group] for group in group_alike(scores, looks, _GROUPS)]

    def progress(self, tow: str) -> Row:
        return self._rows("review_progress", tow=tow)[0]

    def decide(self, tow: str, purpose: Purpose, asked: str | None, reviewer: str, rois: Sequence[Decision]) -> int:
        """Returns the batch's number, by which it can be undone."""
        if purpose != "targeted" and not all(roi.label for roi in rois):
            raise PlankwatchError("Give each ROI a name. Leaving out the hard ones would bias the sample.")
        with self._numbering:
            wanted = {"folder_ids": sorted({roi.folder_id for roi in rois}), "names": [roi.name for roi in rois]}
            places = {(r["folder_id"], r["name"]): r["within_tow"] for r in self._rows("places", tow=tow, **wanted)}
            if stranger := next((roi for roi in rois if roi[:2] not in places), None):
                raise PlankwatchError(f"{tow} has no ROI {stranger.name}. Reload the page.")
            batch: int = self._rows("next_batch")[0]["batch"]
            about = {"tow": tow, "purpose": purpose, "asked": asked, "reviewer": reviewer, "at_ms": clock.now_ms()}
            rows = [[places[roi[:2]], roi.name, roi.label] for roi in dict.fromkeys(rois)]
            self._journal.write("decisions", batch=batch, **about, rois=rows)
        return batch

    def undo(self, batch: int) -> None:
        """Its rows stay, marked with the time."""
        if not self._rows("standing_batch", batch=batch):
            raise PlankwatchError("That screen has been undone already.")
        self._journal.write("undoing", batch=batch, at_ms=clock.now_ms())

    def _rows(self, query: str, **values: object) -> list[Row]:
        with self._db.snapshot() as sql:
            return fixed.rows(sql, query, **values)


def enter_review(database: Database, entry: Entry) -> None:
    """Within a transaction."""
    query = "add_decisions" if entry["kind"] == "decisions" else "undo_decisions"
    fixed.rows(database.connection, query, **entry)
    mark_sampled_tows(database, entry["batch"])


def mark_sampled_tows(database: Database, batch: int) -> None:
    """Only the random sample bears on the estimate."""
    for row in fixed.rows(database.connection, "sampled_tow", batch=batch):
        database.outdated.mark(row["tow_id"])
