"""Changes to a stored cruise that need no classifying. Each is recorded with what it replaced, so it can be undone."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from plankwatch.autodeck import clock
from plankwatch.errors import PlankwatchError
from plankwatch.store import fixed
from plankwatch.store.database import Database
from plankwatch.store.ledger import Ledger
from plankwatch.store.logbook import Logbook
from plankwatch.store.models import Models
from plankwatch.store.reviews import mark_sampled_tows


class Corrections:
    """All that is done through one of these, within one transaction, gets one number."""

    def __init__(self, database: Database, models: Models, ledger: Ledger, logbook: Logbook) -> None:
        self._db = database
        self._models = models
        self._ledger = ledger
        self._logbook = logbook
        [(self.number,)] = database.rows("SELECT coalesce(max(number), 0) + 1 FROM correction_steps")
        self.steps = 0

    def set_for_tow(self, tow_id: int, settings: Mapping[str, object]) -> None:
        for key, value in settings.items():
            self.note(key, self._logbook.given(tow_id).get(key), value, self._ledger.tows[tow_id].name)
        self._configure(tow_id, settings)

    def set_for_all(self, settings: Mapping[str, object]) -> None:
        """The filter set, or groups."""
        for key, value in settings.items():
            self.note(key, self._models.monitor.model_dump()[key], value)
        self._models.change(**settings)

    def note(self, setting: str, before: object, after: object, tow: str | None = None) -> None:
        if before != after:
            self.steps += 1
            row = [self.number, clock.now_ms(), tow, setting, json.dumps(before), json.dumps(after)]
            self._db.rows("INSERT INTO correction_steps VALUES (?, epoch_ms(?::BIGINT), ?, ?, ?, ?, NULL)", row)

    def undo(self, number: int) -> None:
        query = "SELECT tow, setting, before, after FROM correction_steps WHERE number = ? AND undone_at IS NULL"
        if not (steps := self._db.rows(query, [number])):
            raise PlankwatchError(f"There is no correction {number} to undo. The view `corrections` lists them.")
        for tow, setting, before, after in reversed(steps):
            self._undo(number, tow, setting, json.loads(before), json.loads(after))
        self._db.rows(
            "UPDATE correction_steps SET undone_at = epoch_ms(?::BIGINT) WHERE number = ?", [clock.now_ms(), number]
        )

    def add_labels(self, rows: Sequence[tuple[str, str, str, str, str]], source: str) -> None:
        """Each is a tow, a folder within it, a name, a label, and who gave it."""
        batch = fixed.rows(self._db.connection, "next_batch")[0]["batch"]
        self._db.rows(
            """INSERT INTO decisions SELECT ?, r[1], r[2], r[3], 'imported', NULL, r[4], r[5], epoch_ms(?::BIGINT), NULL
               FROM (SELECT unnest(?::VARCHAR[][]) AS r)""",
            [batch, clock.now_ms(), [list(row) for row in rows]],
        )
        self.note("labels", None, {"file": source, "rois": len(rows), "batch": batch})
        mark_sampled_tows(self._db, batch)

    def _undo(self, number: int, tow: str | None, setting: str, before: Any, after: Any) -> None:
        if setting == "log":
            if not after:
                raise PlankwatchError(f"Correction {number} removed {before}. Add that file again.")
            if self._db.rows("FROM log_files WHERE name = ?", [after]):
                self._logbook.forget(after)
            return
        if setting == "labels":
            fixed.rows(self._db.connection, "undo_decisions", at_ms=clock.now_ms(), batch=after["batch"])
            mark_sampled_tows(self._db, after["batch"])
            return
        tow_id = next((record.tow_id for record in self._ledger.tows.values() if record.name == tow), 0)
        if (self._logbook.given(tow_id) if tow else self._models.monitor.model_dump()).get(setting) != after:
            raise PlankwatchError(
                f"{setting} has been changed since correction {number}. Undo that first, or set it anew."
            )
        if tow:
            self._configure(tow_id, {setting: before})
        else:
            self._models.change(**{setting: before})

    def _configure(self, tow_id: int, settings: Mapping[str, object]) -> None:
        self._logbook.configure(tow_id, settings)
        for folder in [folder for folder in self._ledger.folders.values() if folder.tow_id == tow_id]:
            self._ledger.save_folder(folder, self._logbook.settings(tow_id))
        self._logbook.reload()
