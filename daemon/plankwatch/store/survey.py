"""Keeps each tow's slices, and its ROIs' places in them, level with the observations."""

import threading
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
from duckdb import DuckDBPyConnection

from plankwatch.science.series import Times
from plankwatch.science.slices import Slices, TowSettings, cut_slices, join_up
from plankwatch.store.database import Database
from plankwatch.store.logbook import Logbook
from plankwatch.store.observations import Columns, fetch, observe, periods_ms

_SLICES = """
    SELECT epoch_ms(start_at) AS start_ms, COLUMNS(* EXCLUDE (tow_id, start_at))::DOUBLE
    FROM time_slices WHERE tow_id = ? ORDER BY start_at
"""
_PLACES = """
    SELECT epoch_ms(captured_at) AS captured_ms, class_index, count, accepted, epoch_ms(slice_at) AS slice_ms, depth_m
    FROM roi_places WHERE tow_id = ? AND captured_at >= epoch_ms(?::BIGINT) ORDER BY captured_at, class_index
"""


class Survey:
    """Only the end of a tow is cut again, and only rows that differ are written."""

    def __init__(self, database: Database, logbook: Logbook) -> None:
        self._db = database
        self._logbook = logbook
        self._lock = threading.Lock()
        self.revisions: dict[int, int] = {}  # rises whenever a tow's slices are cut again

    def update(self) -> list[int]:
        """Bring every tow up to date. Returns those that changed."""
        with self._lock:
            return [tow_id for tow_id in list(self._db.outdated.since_ms) if self._update(tow_id)]

    def _update(self, tow_id: int) -> bool:
        with self._db.transaction():
            changed_ms = self._db.outdated.since_ms.pop(tow_id)
            settings = self._logbook.settings(tow_id)
        cut_ms = (changed_ms - settings.reach_ms) // 1000 * 1000
        with self._db.snapshot() as sql:
            parts = [_cut(sql, tow_id, *period, settings) for period in periods_ms(sql, tow_id, cut_ms)]
            old_slices, old_places = fetch(sql, _SLICES, [tow_id]), fetch(sql, _PLACES, [tow_id, cut_ms])
        kept = _between(old_slices, 0, cut_ms)
        slices = join_up(Slices(**_joined([kept, *(part for part, _ in parts)])), settings)._asdict()
        places = _joined([part for _, part in parts])

        with self._db.transaction():
            changed = self._replace("time_slices", "start_at", tow_id, old_slices, slices)
            changed |= self._replace("roi_places", "captured_at", tow_id, old_places, places)
            self._db.outdated.clear(tow_id)
            if len(times := slices["start_ms"]):
                self._db.outdated.spans_ms[tow_id] = (int(times[0]), int(times[-1]))
            else:
                self._db.outdated.spans_ms.pop(tow_id, None)
        self.revisions[tow_id] = self.revisions.get(tow_id, 0) + 1
        return changed

    def _replace(self, table: str, time_column: str, tow_id: int, old: Columns, new: Columns) -> bool:
        """Rewrite the table from the first row that differs."""
        old_ms, new_ms = _times_ms(old), _times_ms(new)
        shared = min(len(old_ms), len(new_ms))
        same = np.ones(shared + 1, bool)
        for name in new:
            a, b = old[name][:shared], new[name][:shared]
            same[:shared] &= np.isclose(a, b, rtol=0, atol=1e-9, equal_nan=True)
        same[shared] = False
        first = int(same.argmin())
        if not (differing := [*old_ms[first : first + 1].tolist(), *new_ms[first : first + 1].tolist()]):
            return False
        since_ms = min(differing)
        wanted = new_ms >= since_ms
        arrays = {
            name: pa.array(
                column[wanted].astype("datetime64[ms]") if name.endswith("_ms") else column[wanted], from_pandas=True
            )
            for name, column in new.items()
        }
        self._db.rows(
            f"DELETE FROM {table} WHERE tow_id = ? AND {time_column} >= epoch_ms(?::BIGINT)", [tow_id, since_ms]
        )
        self._db.connection.register("incoming", pa.table(arrays))
        self._db.rows(f"INSERT INTO {table} SELECT ?, * FROM incoming", [tow_id])
        return True


def _cut(
    sql: DuckDBPyConnection, tow_id: int, start_ms: int, end_ms: int, settings: TowSettings
) -> tuple[Columns, Columns]:
    seen, rois = observe(sql, tow_id, start_ms, end_ms, settings)
    slices, of_time = cut_slices(seen, settings)
    of_roi = np.searchsorted(seen.roi_ms, rois["captured_ms"])
    places = rois | {name: column[of_roi] for name, column in of_time._asdict().items()}
    return _between(slices._asdict(), start_ms, end_ms), _between(places, start_ms, end_ms)


def _between(table: Columns, start_ms: int, end_ms: int) -> Columns:
    first, end = np.searchsorted(_times_ms(table), [start_ms, end_ms])
    return {name: column[first:end] for name, column in table.items()}


def _joined(tables: Sequence[Columns]) -> Columns:
    return {name: np.concatenate([table[name] for table in tables]) for name in tables[0]}


def _times_ms(table: Columns) -> Times:
    """The first column, by which every table here is sorted."""
    times_ms: Times = next(iter(table.values()))
    return times_ms
