"""Reads what a tow's slices are cut from."""

from typing import Any

import numpy as np
from duckdb import DuckDBPyConnection

from plankwatch.science import track
from plankwatch.science.series import Series, Times, patch, series_of
from plankwatch.science.slices import CHANNELS, Observations, TowSettings

Columns = dict[str, Any]

_ROIS = """
    SELECT DISTINCT epoch_ms(captured_at) AS captured_ms FROM results JOIN hour_folders USING (folder_id)
    WHERE tow_id = ? AND captured_at BETWEEN epoch_ms(?::BIGINT) AND epoch_ms(?::BIGINT) ORDER BY ALL
"""
_ROWS = """
    SELECT log_id, epoch_ms(measured_at) AS at_ms, {channels}
    FROM log_rows JOIN (
        SELECT log_id, {indices} FROM log_channels WHERE kind = $kind AND tow_id IS NOT DISTINCT FROM $tow_id::INTEGER
    ) USING (log_id)
    WHERE measured_at BETWEEN epoch_ms($first_ms::BIGINT) AND epoch_ms($last_ms::BIGINT)
    ORDER BY log_rows.rowid
"""
_PERIODS = """
    SELECT epoch_ms(captured_at) // $period_ms FROM results JOIN hour_folders USING (folder_id)
    WHERE tow_id = $tow_id AND captured_at >= epoch_ms($since_ms::BIGINT)
    UNION
    SELECT epoch_ms(measured_at) // $period_ms FROM log_rows JOIN log_channels USING (log_id)
    WHERE tow_id = $tow_id AND measured_at >= epoch_ms($since_ms::BIGINT)
"""
PERIOD_MS = 3_600_000  # as long as any gap that the camera is taken to have run through


def fetch(sql: DuckDBPyConnection, query: str, parameters: object) -> Columns:
    """Columns as arrays, with NaN for NULL."""
    columns = sql.execute(query, parameters).fetchnumpy().items()
    return {name: np.ma.filled(v.astype(float), np.nan) if np.ma.is_masked(v) else np.asarray(v) for name, v in columns}


def periods_ms(sql: DuckDBPyConnection, tow_id: int, since_ms: int) -> list[tuple[int, int]]:
    """The start and end of each hour in which the tow has something to cut. Memory then does not grow with it."""
    found = sql.execute(_PERIODS, {"tow_id": tow_id, "since_ms": since_ms, "period_ms": PERIOD_MS}).fetchall()
    numbers = sorted({since_ms // PERIOD_MS, *(number for (number,) in found)})
    return [(max(since_ms, number * PERIOD_MS), (number + 1) * PERIOD_MS) for number in numbers]


def observe(sql: DuckDBPyConnection, tow_id: int, start_ms: int, end_ms: int, settings: TowSettings) -> Observations:
    """All observations that bear on this time."""
    first_ms, last_ms = start_ms - settings.reach_ms, end_ms + settings.reach_ms
    roi_ms = fetch(sql, _ROIS, [tow_id, first_ms, last_ms])["captured_ms"]
    frames = _rows(sql, "frames", list(CHANNELS), first_ms, last_ms, tow_id)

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
    return Observations(np.unique(frames["at_ms"]), roi_ms, channels, ship)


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
