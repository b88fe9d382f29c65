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
from plankwatch.store.appraisal import APPRAISED, MINUTE_MS, Appraisal
from plankwatch.store.database import Database
from plankwatch.store.logbook import Logbook
from plankwatch.store.models import Models
from plankwatch.store.observations import Columns, fetch, observe, periods_ms

_TIME_COLUMNS = {"time_slices": "start_at", "roi_places": "captured_at", **APPRAISED}
_TOW = "SELECT tow, model_id FROM tow_folders WHERE tow_id = ?"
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
        times = self._db.side_transaction(lambda sql: self._renew(sql, tow_id, changed_ms, settings), tow_id)
        with self._db.transaction():
            self._db.outdated.clear(tow_id)
            if len(times):
                self._db.outdated.spans_ms[tow_id] = (int(times[0]), int(times[-1]))
            else:
                self._db.outdated.spans_ms.pop(tow_id, None)
        self.revisions[tow_id] = self.revisions.get(tow_id, 0) + 1

    def _renew(self, sql: DuckDBPyConnection, tow_id: int, changed_ms: int, settings: TowSettings) -> Times:
        """Returns when each of the tow's slices starts."""
        cut_ms = (changed_ms - settings.reach_ms) // MINUTE_MS * MINUTE_MS
        parts = [_cut(sql, tow_id, *period, settings) for period in periods_ms(sql, tow_id, cut_ms)]
        times = _renew_slices(sql, tow_id, cut_ms, [slices for slices, _ in parts], settings)
        places = _joined([places for _, places in parts])
        del parts
        places_ms = _replace(sql, "roi_places", tow_id, fetch(sql, _PLACES, [tow_id, cut_ms]), places)

        since_ms = min(changed_ms, places_ms or changed_ms) // MINUTE_MS * MINUTE_MS
        for table in APPRAISED:
            _delete(sql, table, tow_id, since_ms + 1)
        [(tow, model_id)] = sql.execute(_TOW, [tow_id]).fetchall()
        appraisal = Appraisal(self._models.of_tow(model_id), self._models.monitor.shift, places, since_ms)
        for table, rows in appraisal.rows(sql, tow_id, tow):
            _insert(sql, table, tow_id, rows)
        return times


def _renew_slices(
    sql: DuckDBPyConnection, tow_id: int, cut_ms: int, parts: Sequence[Columns], settings: TowSettings
) -> Times:
    """`parts` take the place of those from `cut_ms` on. Returns when each of the tow's slices starts."""
    old = fetch(sql, _SLICES, [tow_id])
    new = join_up(Slices(**_joined([_between(old, 0, cut_ms), *parts])), settings)
    _replace(sql, "time_slices", tow_id, old, new._asdict())
    return new.start_ms


def _replace(sql: DuckDBPyConnection, table: str, tow_id: int, old: Columns, new: Columns) -> int | None:
    """From the first row that differs. Returns its time."""
    if (since_ms := _first_difference_ms(old, new)) is not None:
        _delete(sql, table, tow_id, since_ms)
        columns = {
            name: pa.array(v.view("datetime64[ms]") if name.endswith("_ms") else v, from_pandas=True)
            for name, v in _between(new, since_ms, np.iinfo(np.int64).max).items()
        }
        _insert(sql, table, tow_id, pa.table(columns))
    return since_ms


def _delete(sql: DuckDBPyConnection, table: str, tow_id: int, since_ms: int) -> None:
    column = _TIME_COLUMNS[table]
    sql.execute(f"DELETE FROM {table} WHERE tow_id = ? AND {column} >= epoch_ms(?::BIGINT)", [tow_id, since_ms])


def _insert(sql: DuckDBPyConnection, table: str, tow_id: int, rows: pa.Table) -> None:
    if len(rows):
        sql.register("incoming", rows)
        sql.execute(f"INSERT INTO {table} SELECT ?, * FROM incoming", [tow_id])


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
