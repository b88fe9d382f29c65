"""Writes ROIs, rejects and shifts. Each write is one transaction, so a ROI is recorded wholly or not at all."""

import json
import threading
from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from plankwatch.autodeck import clock
from plankwatch.autodeck.names import DAY_MS
from plankwatch.classify.classes import Labels
from plankwatch.classify.model import Model
from plankwatch.errors import PlankwatchError
from plankwatch.science.filters import judge
from plankwatch.science.shift import Shift
from plankwatch.store.database import Database
from plankwatch.store.records import Classified, Counts, FolderRecord, Rejected, ShiftUpdate, Stamp, TowRecord

_MODEL_ID = 1
_COUNTS = """
    SELECT tow_id, max(epoch_ms(captured_at)) AS captured_ms, class_index, accepted, count(*) AS n
    FROM verdicts WHERE {} GROUP BY tow_id, epoch_ms(captured_at) // $step_ms, class_index, accepted
"""
_NAMED = "folder_id = $folder_id AND name IN (SELECT name FROM incoming)"

_DATED = [
    ("results", "captured_at", "folder_id = ?"),
    ("log_rows", "measured_at", "log_id IN (SELECT log_id FROM log_files WHERE folder_id = ?)"),
]


class Ledger:
    """The finder's thread and the writer's take turns at it."""

    def __init__(self, database: Database, model: Model, labels: Labels, monitor: Mapping[str, object]) -> None:
        """`monitor` holds the settings that shifts depend on. If they have changed, every tow becomes stale."""
        self._labels = labels
        self._db = database
        self.redated = threading.Event()  # set when stored ROIs have moved in time
        with self._db.transaction():
            self._adopt(model, json.dumps({**monitor, "classes": [c.model_dump() for c in labels.classes]}))
            tows = self._db.rows("SELECT tow_id, tow, source, stale FROM tow_folders")
            folders = self._db.rows("SELECT * REPLACE (epoch_ms(witnessed_at) AS witnessed_at) FROM hour_folders")
            [(self.rejected,)] = self._db.rows("SELECT count(*) FROM failures")
        self.tows = {row[0]: TowRecord(*row[:3]) for row in tows}
        self.stale_tows: set[int] = {row[0] for row in tows if row[3]}
        self.folders = {r[0]: FolderRecord._make([*r[:7], clock.Dating(*r[7:]) if r[7] else None]) for r in folders}

    def save_tow(self, tow: TowRecord) -> None:
        with self._db.transaction() as sql:
            if tow.tow_id not in self.tows:
                sql.execute("INSERT INTO tow_folders (tow_id, tow, source) VALUES (?, ?, ?)", tow)
            sql.execute("UPDATE tow_folders SET source = ? WHERE tow_id = ?", [tow.source, tow.tow_id])
            self.tows[tow.tow_id] = tow

    def save_folder(self, folder: FolderRecord) -> None:
        """A new dating also moves the ROIs and frames that the folder already has."""
        before = self.folders.get(folder.folder_id)
        if folder == before:
            return
        with self._db.transaction() as sql:
            sql.execute("DELETE FROM hour_folders WHERE folder_id = ?", [folder.folder_id])
            sql.execute(
                "INSERT INTO hour_folders VALUES (?, ?, ?, ?, ?, epoch_ms(?::BIGINT), ?, ?, ?, ?)",
                [*folder[:7], *(folder.dating or [None] * 3)],
            )
            self.folders[folder.folder_id] = folder
            if before and before.dating and before.dating != folder.dating:
                self._redate(folder)

    def known_files(self, folder_id: int) -> tuple[dict[str, Stamp], dict[str, Stamp]]:
        """A folder's classified files, and its rejected ones."""
        sql = "SELECT name, size_bytes, modified_ns FROM query_table(?) WHERE folder_id = ?"
        with self._db.transaction():
            classified, rejected = (self._db.rows(sql, [table, folder_id]) for table in ("results", "failures"))
        return {row[0]: row[1:] for row in classified}, {row[0]: row[1:] for row in rejected}

    def counts(self, step_ms: int) -> Counts:
        """All ROIs, summed within steps of capture time."""
        with self._db.transaction():
            return self._counts("true", {"step_ms": step_ms})

    def record(
        self,
        classified: Sequence[Classified],
        scores: NDArray[np.uint16],
        rejected: Sequence[Rejected],
        replaced: Mapping[int, Sequence[str]],
    ) -> tuple[Counts | None, list[Counts]]:
        """Commit results and rejects, in place of the earlier rows of the `replaced` names of each folder.

        Returns the ROIs added, in the order given, and those withdrawn.
        """
        now_ms = clock.now_ms()
        with self._db.transaction() as sql:
            withdrawn = [self._withdraw(folder_id, names) for folder_id, names in replaced.items()]
            added = self._add(classified, scores, now_ms) if classified else None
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
            if not self.redated.is_set():  # Otherwise this update was made from times that no longer hold.
                sql.execute("UPDATE tow_folders SET stale = false WHERE tow_id = ?", [update.tow_id])
                self.stale_tows.discard(update.tow_id)

    def _counts(self, condition: str, parameters: Mapping[str, int]) -> Counts:
        columns = self._db.connection.execute(_COUNTS.format(condition), parameters).fetchnumpy()
        return Counts(**{name: np.asarray(column, np.int64) for name, column in columns.items()})

    def _adopt(self, model: Model, monitor: str) -> None:
        stored = self._db.rows("SELECT name, sha256, monitor FROM models")
        if stored and stored[0][1:] == (model.sha256, monitor):
            return
        if stored and stored[0][1] != model.sha256 and self._db.rows("SELECT 1 FROM results LIMIT 1"):
            raise PlankwatchError(
                f"{self._db.path} holds results of the model {stored[0][0]} ({stored[0][1][:12]}), and counts "
                f"from {model.name} ({model.sha256[:12]}) cannot be mixed with them. Use that model, or a new --db."
            )
        self._db.connection.execute("DELETE FROM models; DELETE FROM classes; UPDATE tow_folders SET stale = true")
        self._db.connection.execute(
            "INSERT INTO models VALUES (?, ?, ?, ?, ?, ?)",
            [_MODEL_ID, model.name, model.sha256, model.card.notice, model.card.model_dump_json(), monitor],
        )
        classes = [{"class_index": index, **c.model_dump()} for index, c in enumerate(self._labels.classes)]
        self._db.connection.register("incoming", pa.Table.from_pylist(classes))
        self._db.connection.execute("INSERT INTO classes SELECT ?, * FROM incoming", [_MODEL_ID])

    def _add(self, classified: Sequence[Classified], scores: NDArray[np.uint16], now_ms: int) -> Counts:
        table = _table(classified, Classified._fields)
        folder_ids, of_row = np.unique(table["folder_id"].to_numpy(), return_inverse=True)
        folders = [self.folders[folder_id] for folder_id in folder_ids]
        middles_ms = np.array([folder.middle_ms for folder in folders])
        captured_ms = clock.nearest_instant_ms(table["clock_ms"].to_numpy(), middles_ms[of_row])
        verdicts = judge(scores, self._labels.filters)
        more = {
            "captured_at": captured_ms.astype("datetime64[ms]"),
            "class_index": verdicts.class_index,
            "score": scores.max(axis=1),
            "scores": pa.FixedSizeListArray.from_arrays(scores.ravel(), scores.shape[1]),
        }
        self._db.connection.register("incoming", pa.table({name: table[name] for name in Classified._fields} | more))
        self._db.connection.execute(
            "INSERT INTO results BY NAME SELECT *, ? AS model_id, epoch_ms(?::BIGINT) AS recorded_at FROM incoming",
            [_MODEL_ID, now_ms],
        )
        for index, folder in enumerate(folders):
            self._mark_stale(folder.tow_id, int(captured_ms[of_row == index].min()))
        tow_id = np.array([folder.tow_id for folder in folders])[of_row]
        return Counts(tow_id, captured_ms, verdicts.class_index, verdicts.accepted.astype(int), np.ones_like(tow_id))

    def _withdraw(self, folder_id: int, names: Sequence[str]) -> Counts:
        self._db.connection.register("incoming", pa.table({"name": names}))
        counts = self._counts(_NAMED, {"folder_id": folder_id, "step_ms": 1})
        self._db.connection.execute(f"DELETE FROM results WHERE {_NAMED}", {"folder_id": folder_id})
        self.rejected -= self._db.rows(f"DELETE FROM failures WHERE {_NAMED}", {"folder_id": folder_id})[0][0]
        if len(counts.n):
            self._mark_stale(self.folders[folder_id].tow_id, int(counts.captured_ms.min()))
        return counts._replace(n=-counts.n)

    def _redate(self, folder: FolderRecord) -> None:
        for table, column, of_folder in _DATED:
            clock_ms = f"epoch_ms({column}) % {DAY_MS}"
            rows = self._db.rows(f"SELECT DISTINCT {clock_ms} FROM {table} WHERE {of_folder}", [folder.folder_id])
            clocks_ms = np.array(rows, np.int64).ravel()
            moved = clock.nearest_instant_ms(clocks_ms, folder.middle_ms).astype("datetime64[ms]")
            self._db.connection.register("incoming", pa.table({"clock": clocks_ms, "moved": moved}))
            self._db.connection.execute(
                f"UPDATE {table} SET {column} = moved FROM incoming WHERE {of_folder} AND {clock_ms} = clock",
                [folder.folder_id],
            )
        self._mark_stale(folder.tow_id, 0)
        self.redated.set()

    def _mark_stale(self, tow_id: int, since_ms: int) -> None:
        self._db.outdated.mark(tow_id, since_ms)
        if tow_id not in self.stale_tows:
            self._db.connection.execute("UPDATE tow_folders SET stale = true WHERE tow_id = ?", [tow_id])
            self.stale_tows.add(tow_id)


def _table(rows: Sequence[tuple[object, ...]], names: Sequence[str]) -> pa.Table:
    return pa.table(list(zip(*rows, strict=True)), names=list(names))
