"""Keeps each tow's slices, its ROIs' places in them, and their corrected counts level with the observations."""

import math
import threading
import time
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
from duckdb import DuckDBPyConnection

from plankwatch.science.series import Times
from plankwatch.science.slices import Slices, TowSettings, cut_slices, join_up
from plankwatch.store.appraisal import MINUTE_MS, Appraisal
from plankwatch.store.database import Database
from plankwatch.store.logbook import Logbook
from plankwatch.store.models import Models
from plankwatch.store.observations import Columns, fetch, observe, periods_ms

_SLICES = """
    SELECT epoch_ms(start_at) AS start_ms, COLUMNS(* EXCLUDE (tow_id, start_at))::DOUBLE
    FROM time_slices WHERE tow_id = ? ORDER BY start_at
"""
_PLACES = """
    SELECT epoch_ms(captured_at) AS captured_ms, epoch_ms(slice_at) AS slice_ms, depth_m
    FROM roi_places WHERE tow_id = ? AND captured_at >= epoch_ms(?::BIGINT) ORDER BY captured_at
"""


class Survey:
    """Only the end of a tow is cut again, and only rows that differ are written."""

    def __init__(self, database: Database, logbook: Logbook, models: Models) -> None:
        self._models = models
        self._db = database
        self._logbook = logbook
        self._lock = threading.Lock()
        self.revisions: dict[int, int] = {}  # rises whenever a tow's slices are cut again

    def update(self, most_s: float = math.inf) -> list[int]:
        """Bring tows up to date, and begin no other after `most_s`. Returns those that it did."""
        with self._lock:
            done, deadline, spans_ms = [], time.monotonic() + most_s, self._db.outdated.spans_ms
            newest_first = sorted(self._db.outdated.since_ms.copy(), key=lambda i: -spans_ms.get(i, (0, math.inf))[1])
            for tow_id in newest_first:
                self._update(tow_id)
                done.append(tow_id)
                if time.monotonic() > deadline:
                    break
            return done

    def _update(self, tow_id: int) -> None:
        with self._db.transaction():
            changed_ms = self._db.outdated.since_ms.pop(tow_id)
            settings = self._logbook.settings(tow_id)
        cut_ms = (changed_ms - settings.reach_ms) // MINUTE_MS * MINUTE_MS
        with self._db.snapshot() as sql:
            parts = [_cut(sql, tow_id, *period, settings) for period in periods_ms(sql, tow_id, cut_ms)]
            old_slices, old_places = fetch(sql, _SLICES, [tow_id]), fetch(sql, _PLACES, [tow_id, cut_ms])
            kept = _between(old_slices, 0, cut_ms)
            slices = join_up(Slices(**_joined([kept, *(part for part, _ in parts)])), settings)._asdict()
            places = _joined([part for _, part in parts])
            places_ms = _first_difference_ms(old_places, places)

            [(tow, model_id)] = sql.execute(
                "SELECT tow, model_id FROM tow_folders WHERE tow_id = ?", [tow_id]
            ).fetchall()
            since_ms = min(changed_ms, places_ms or changed_ms) // MINUTE_MS * MINUTE_MS
            appraisal = Appraisal(self._models.of_tow(model_id), self._models.monitor.shift, places, since_ms)
            appraisal.read(sql, tow_id, tow)

        with self._db.transaction():
            self._replace("time_slices", "start_at", tow_id, _first_difference_ms(old_slices, slices), slices)
            self._replace("roi_places", "captured_at", tow_id, places_ms, places)
            for table, tables in appraisal.tables.items():
                self._rewrite(
                    table, "step_end" if table == "picture_steps" else "minute_end", tow_id, since_ms + 1, tables
                )
            self._db.outdated.clear(tow_id)
            if len(times := slices["start_ms"]):
                self._db.outdated.spans_ms[tow_id] = (int(times[0]), int(times[-1]))
            else:
                self._db.outdated.spans_ms.pop(tow_id, None)
        self.revisions[tow_id] = self.revisions.get(tow_id, 0) + 1

    def _replace(self, table: str, time_column: str, tow_id: int, since_ms: int | None, new: Columns) -> None:
        if since_ms is not None:
            wanted = _times_ms(new) >= since_ms
            columns = {
                name: v[wanted].astype("datetime64[ms]") if name.endswith("_ms") else v[wanted]
                for name, v in new.items()
            }
            rows = pa.table({name: pa.array(column, from_pandas=True) for name, column in columns.items()})
            self._rewrite(table, time_column, tow_id, since_ms, [rows])

    def _rewrite(self, table: str, time_column: str, tow_id: int, since_ms: int, parts: Sequence[pa.Table]) -> None:
        self._db.rows(
            f"DELETE FROM {table} WHERE tow_id = ? AND {time_column} >= epoch_ms(?::BIGINT)", [tow_id, since_ms]
        )
        for part in filter(len, parts):
            self._db.connection.register("incoming", part)
            self._db.rows(f"INSERT INTO {table} SELECT ?, * FROM incoming", [tow_id])


def _first_difference_ms(old: Columns, new: Columns) -> int | None:
    old_ms, new_ms = _times_ms(old), _times_ms(new)
    shared = min(len(old_ms), len(new_ms))
    same = np.ones(shared + 1, bool)
    for name in new:
        same[:shared] &= np.isclose(old[name][:shared], new[name][:shared], rtol=0, atol=1e-9, equal_nan=True)
    same[shared] = False
    first = int(same.argmin())
    return min([*old_ms[first : first + 1].tolist(), *new_ms[first : first + 1].tolist()], default=None)


def _cut(
    sql: DuckDBPyConnection, tow_id: int, start_ms: int, end_ms: int, settings: TowSettings
) -> tuple[Columns, Columns]:
    seen = observe(sql, tow_id, start_ms, end_ms, settings)
    slices, of_time = cut_slices(seen, settings)
    places = {"captured_ms": seen.roi_ms, **of_time._asdict()}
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
