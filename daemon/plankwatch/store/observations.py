"""Reads what a tow's slices are cut from."""

from typing import Any

import numpy as np
from duckdb import DuckDBPyConnection

from plankwatch.science import track
from plankwatch.science.series import Series, Times, patch, series_of
from plankwatch.science.slices import CHANNELS, Observations, TowSettings

Columns = dict[str, Any]

_ROIS = """
    SELECT epoch_ms(captured_at) AS captured_ms, class_index, count(*) AS count, count(*) FILTER (accepted) AS accepted
    FROM verdicts WHERE tow_id = ? AND captured_at >= epoch_ms(?::BIGINT) GROUP BY ALL ORDER BY ALL
"""
_ROWS = """
    SELECT log_id, epoch_ms(measured_at) AS at_ms, {channels}
    FROM log_rows JOIN (
        SELECT log_id, {indices} FROM log_channels WHERE kind = $kind AND tow_id IS NOT DISTINCT FROM $tow_id::INTEGER
    ) USING (log_id)
    WHERE measured_at BETWEEN epoch_ms($first_ms::BIGINT) AND epoch_ms($last_ms::BIGINT)
    ORDER BY log_rows.rowid
"""
_END_OF_TIME_MS = 10**13


def fetch(sql: DuckDBPyConnection, query: str, parameters: object) -> Columns:
    """Columns as arrays, with NaN for NULL."""
    columns = sql.execute(query, parameters).fetchnumpy().items()
    return {name: np.ma.filled(v.astype(float), np.nan) if np.ma.is_masked(v) else np.asarray(v) for name, v in columns}


def observe(sql: DuckDBPyConnection, tow_id: int, since_ms: int, settings: TowSettings) -> tuple[Observations, Columns]:
    """The observations from `since_ms` on, and the tow's ROIs by time and class."""
    rois = fetch(sql, _ROIS, [tow_id, since_ms])
    frames = _rows(sql, "frames", list(CHANNELS), since_ms, _END_OF_TIME_MS, tow_id)
    frame_ms, roi_ms = np.unique(frames["at_ms"]), np.unique(rois["captured_ms"])
    ends = np.concatenate([frame_ms[:1], frame_ms[-1:], roi_ms[:1], roi_ms[-1:]]).tolist() or [0]
    first_ms, last_ms = min(ends) - settings.reach_ms, max(ends) + settings.reach_ms

    sensors = _rows(sql, "sensors", list(CHANNELS), first_ms, last_ms)
    channels = {}
    for name, (low, high) in CHANNELS.items():
        for rows in (sensors, frames):
            rows[name] = np.where((rows[name] >= low) & (rows[name] <= high), rows[name], np.nan)
        preferred_first = [*_by_log(sensors, sensors[name]), series_of(frames["at_ms"], frames[name])]
        channels[name] = patch(preferred_first, settings.sensor_gap_s)

    first_ms -= track.LONGEST_FOLLOWING_MS if settings.layback_m else 0
    fixes = _rows(sql, "navigation", ["latitude", "longitude"], first_ms, last_ms)
    ship = patch(_by_log(fixes, track.to_points(fixes["latitude"], fixes["longitude"])), settings.position_gap_s)
    return Observations(frame_ms, roi_ms, channels, ship), rois


def _rows(
    sql: DuckDBPyConnection, kind: str, channels: list[str], first_ms: int, last_ms: int, tow_id: int | None = None
) -> Columns:
    query = _ROWS.format(
        channels=", ".join(f"numbers[{name}] AS {name}" for name in channels),
        indices=", ".join(f"list_position(channels, '{name}') AS {name}" for name in channels),
    )
    return fetch(sql, query, {"kind": kind, "first_ms": first_ms, "last_ms": last_ms, "tow_id": tow_id})


def _by_log(rows: Columns, values: Any) -> list[Series]:
    """The log that was added last comes first."""
    at_ms: Times = rows["at_ms"]
    chosen = [rows["log_id"] == log_id for log_id in np.unique(rows["log_id"])[::-1]] or [slice(None)]
    return [series_of(at_ms[of_log], values[of_log]) for of_log in chosen]
