"""Writes ROIs, rejects and shifts. Each write is one transaction, so a ROI is recorded wholly or not at all."""

import threading
from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa

from plankwatch.alarms import AlarmEvent
from plankwatch.autodeck import clock
from plankwatch.autodeck.names import DAY_MS
from plankwatch.files import Stamp
from plankwatch.science.filters import judge
from plankwatch.science.shift import Shift
from plankwatch.science.slices import TowSettings
from plankwatch.store.database import Database
from plankwatch.store.models import Models, StoredModel
from plankwatch.store.records import (
    MEASURES,
    OTHER_MODEL,
    Classified,
    Counts,
    FolderRecord,
    Rejected,
    ShiftUpdate,
    TowRecord,
)

_COUNTS = """
    SELECT tow_id, max(epoch_ms(captured_at)) AS captured_ms, class_index, accepted, count(*) AS n
    FROM verdicts WHERE {} GROUP BY tow_id, epoch_ms(captured_at) // $step_ms, class_index, accepted
"""
_NAMED = "folder_id = $folder_id AND name IN (SELECT name FROM incoming)"
_LAST_FRAME = """
    UPDATE log_files SET last_ms = (SELECT epoch_ms(max(measured_at)) FROM log_rows WHERE log_id = log_files.log_id)
    WHERE folder_id = ?
"""
_DATED = [
    ("results", "captured_at", "folder_id = ?"),
    ("earlier_results", "captured_at", "folder_id = ?"),
    ("log_rows", "measured_at", "log_id IN (SELECT log_id FROM log_files WHERE folder_id = ?)"),
]


class Ledger:
    """The finder's thread and the writer's take turns at it."""

    def __init__(self, database: Database, models: Models) -> None:
        self._models = models
        self._db = database
        self.recount = threading.Event()  # set when stored ROIs have moved in time, or a tow has changed its model
        with self._db.transaction():
            tows = self._db.rows("SELECT tow_id, tow, source, stale, model_id FROM tow_folders")
            folders = self._db.rows("SELECT * REPLACE (epoch_ms(witnessed_at) AS witnessed_at) FROM hour_folders")
            [(self.rejected,)] = self._db.rows("SELECT count(*) FROM failures")
        self.tows = {row[0]: TowRecord(*row[:3]) for row in tows}
        self._model_ids: dict[int, int | None] = {row[0]: row[4] for row in tows}
        self.stale_tows: set[int] = {row[0] for row in tows if row[3]}
        self.folders = {r[0]: FolderRecord._make([*r[:9], clock.Dating(*r[9:]) if r[9] else None]) for r in folders}

    def model_of(self, tow_id: int) -> StoredModel:
        return self._models.of_tow(self._model_ids.get(tow_id))

    def save_alarms(self, events: Sequence[AlarmEvent]) -> None:
        with self._db.transaction() as sql:
            sql.executemany("INSERT INTO alarm_events VALUES (epoch_ms(?::BIGINT), ?, ?, ?)", events)

    def save_tow(self, tow: TowRecord) -> None:
        with self._db.transaction() as sql:
            if tow.tow_id not in self.tows:
                sql.execute("INSERT INTO tow_folders (tow_id, tow, source) VALUES (?, ?, ?)", tow)
            sql.execute("UPDATE tow_folders SET source = ? WHERE tow_id = ?", [tow.source, tow.tow_id])
            self.tows[tow.tow_id] = tow

    def save_folder(self, folder: FolderRecord, settings: TowSettings) -> bool:
        """A new dating, or a correction in its tow's `settings`, moves its ROIs and frames. True if it did."""
        if year := settings.true_year:
            days = [other.day for other in (folder, *self.folders.values()) if other.tow_id == folder.tow_id]
            year += folder.day < clock.first_day(days)
        folder = folder._replace(true_year=year, clock_offset_ms=round(settings.clock_offset_s * 1000))
        if folder == (before := self.folders.get(folder.folder_id)):
            return False
        with self._db.transaction() as sql:
            sql.execute("DELETE FROM hour_folders WHERE folder_id = ?", [folder.folder_id])
            sql.execute(
                "INSERT INTO hour_folders VALUES (?, ?, ?, ?, ?, epoch_ms(?::BIGINT), ?, ?, ?, ?, ?, ?)",
                [*folder[:9], *(folder.dating or [None] * 3)],
            )
            self.folders[folder.folder_id] = folder
            if has_moved := before is not None and before.dating is not None and before[7:] != folder[7:]:
                self._redate(folder, before.clock_offset_ms if before else 0)
        return has_moved

    def known_files(self, folder_id: int) -> tuple[dict[str, Stamp], dict[str, Stamp]]:
        """A folder's classified files, and its rejected ones."""
        with self._db.transaction():
            classified = self._db.rows(
                "SELECT name, if(model_id = ?, size_bytes, ?), modified_ns FROM results WHERE folder_id = ?",
                [self._models.model_id, OTHER_MODEL, folder_id],
            )
            rejected = self._db.rows(
                "SELECT name, size_bytes, modified_ns FROM failures WHERE folder_id = ?", [folder_id]
            )
        return {row[0]: row[1:] for row in classified}, {row[0]: row[1:] for row in rejected}

    def counts(self, step_ms: int) -> Counts:
        """All ROIs, summed within steps of capture time."""
        with self._db.transaction():
            return self._counts("true", {"step_ms": step_ms})

    def record(
        self,
        classified: Classified | None,
        rejected: Sequence[Rejected],
        replaced: Mapping[int, Sequence[str]],
    ) -> tuple[Counts | None, list[Counts]]:
        """Commit results and rejects, in place of the earlier rows of the `replaced` names of each folder.

        Returns the ROIs added, in the order given, and those withdrawn.
        """
        now_ms = clock.now_ms()
        with self._db.transaction() as sql:
            withdrawn = [self._withdraw(folder_id, names) for folder_id, names in replaced.items()]
            added = self._add(classified, now_ms) if classified else None
            if rejected:
                sql.register("incoming", _table(rejected, Rejected._fields))
                sql.execute("INSERT INTO failures SELECT *, epoch_ms(?::BIGINT) FROM incoming", [now_ms])
                self.rejected += len(rejected)
        return added, withdrawn

    def save_shifts(self, update: ShiftUpdate) -> None:
        rows = [(None, *update.whole), *((end_ms, *shift) for end_ms, shift in update.windows.items())]
        with self._db.transaction() as sql:
            sql.register("incoming", _table(rows, ("end_ms", *Shift._fields)))
            sql.execute(
                """DELETE FROM shifts WHERE tow_id = ?
                   AND (? OR window_end IS NULL OR epoch_ms(window_end) IN (SELECT end_ms FROM incoming))""",
                [update.tow_id, update.complete],
            )
            sql.execute(
                "INSERT INTO shifts SELECT ?, * REPLACE (epoch_ms(end_ms::BIGINT) AS end_ms) FROM incoming WHERE n > 0",
                [update.tow_id],
            )
            if not self.recount.is_set():  # Otherwise this update was made from what no longer holds.
                sql.execute("UPDATE tow_folders SET stale = false WHERE tow_id = ?", [update.tow_id])
                self.stale_tows.discard(update.tow_id)

    def _counts(self, condition: str, parameters: Mapping[str, int]) -> Counts:
        columns = self._db.connection.execute(_COUNTS.format(condition), parameters).fetchnumpy()
        return Counts(**{name: np.asarray(column, np.int64) for name, column in columns.items()})

    def _add(self, classified: Classified, now_ms: int) -> Counts:
        folder_ids, of_row = np.unique(classified.folder_id, return_inverse=True)
        folders, scores = [self.folders[folder_id] for folder_id in folder_ids], classified.scores
        clocks_ms, captured_ms = np.array(classified.clock_ms), np.empty(len(scores), np.int64)
        for index, folder in enumerate(folders):
            captured_ms[of_row == index] = folder.instants_ms(clocks_ms[of_row == index])
        verdicts = judge(scores, self._models.of_tow(None).labels.filters)
        columns = classified._asdict() | {
            "captured_at": captured_ms.astype("datetime64[ms]"),
            "class_index": verdicts.class_index,
            "score": scores.max(axis=1),
            "scores": pa.FixedSizeListArray.from_arrays(scores.ravel(), scores.shape[1]),
        }
        columns |= zip(MEASURES, columns.pop("measures").T, strict=True)
        self._db.connection.register("incoming", pa.table(columns))
        self._db.connection.execute(
            "INSERT INTO results BY NAME SELECT *, ? AS model_id, epoch_ms(?::BIGINT) AS recorded_at FROM incoming",
            [self._models.model_id, now_ms],
        )
        for index, folder in enumerate(folders):
            self._mark_stale(folder.tow_id, int(captured_ms[of_row == index].min()))
            self._mark_model(folder.tow_id)
        tow_id = np.array([folder.tow_id for folder in folders])[of_row]
        return Counts(tow_id, captured_ms, verdicts.class_index, verdicts.accepted.astype(int), np.ones_like(tow_id))

    def _withdraw(self, folder_id: int, names: Sequence[str]) -> Counts:
        self._db.connection.register("incoming", pa.table({"name": names}))
        counts = self._counts(_NAMED, {"folder_id": folder_id, "step_ms": 1})
        self._db.rows(f"INSERT INTO earlier_results FROM results WHERE {_NAMED}", {"folder_id": folder_id})
        self._db.connection.execute(f"DELETE FROM results WHERE {_NAMED}", {"folder_id": folder_id})
        self.rejected -= self._db.rows(f"DELETE FROM failures WHERE {_NAMED}", {"folder_id": folder_id})[0][0]
        if len(counts.n):
            self._mark_stale(self.folders[folder_id].tow_id, int(counts.captured_ms.min()))
        return counts._replace(n=-counts.n)

    def _redate(self, folder: FolderRecord, old_offset_ms: int) -> None:
        for table, column, of_folder in _DATED:
            clock_ms = f"(epoch_ms({column}) - ({old_offset_ms})) % {DAY_MS}"
            rows = self._db.rows(f"SELECT DISTINCT {clock_ms} FROM {table} WHERE {of_folder}", [folder.folder_id])
            clocks_ms = np.array(rows, np.int64).ravel()
            moved = folder.instants_ms(clocks_ms).astype("datetime64[ms]")
            self._db.connection.register("incoming", pa.table({"clock": clocks_ms, "moved": moved}))
            self._db.connection.execute(
                f"UPDATE {table} SET {column} = moved FROM incoming WHERE {of_folder} AND {clock_ms} = clock",
                [folder.folder_id],
            )
        self._db.rows(_LAST_FRAME, [folder.folder_id])
        self._mark_stale(folder.tow_id, 0)
        self.recount.set()

    def _mark_model(self, tow_id: int) -> None:
        if (before := self._model_ids.get(tow_id)) != (model_id := self._models.model_id):
            self._db.rows("UPDATE tow_folders SET model_id = ? WHERE tow_id = ?", [model_id, tow_id])
            self._model_ids[tow_id] = model_id
            if before:
                self._mark_stale(tow_id, 0)
                self.recount.set()

    def _mark_stale(self, tow_id: int, since_ms: int) -> None:
        self._db.outdated.mark(tow_id, since_ms)
        if tow_id not in self.stale_tows:
            self._db.connection.execute("UPDATE tow_folders SET stale = true WHERE tow_id = ?", [tow_id])
            self.stale_tows.add(tow_id)


def _table(rows: Sequence[tuple[object, ...]], names: Sequence[str]) -> pa.Table:
    return pa.table(list(zip(*rows, strict=True)), names=list(names))
