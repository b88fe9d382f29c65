"""Cuts a tow into slices: the frames of one second and one metre of depth.

Every concentration is a sum over slices, of their ROIs and of their frames, so the two always cover the same water.
"""

from collections.abc import Collection, Mapping
from datetime import UTC, datetime
from typing import NamedTuple

import gsw
import numpy as np
from pydantic import BaseModel, Field, field_validator

from plankwatch.science import track
from plankwatch.science.camera import SHORTEST_RUN_MS, camera_ticks
from plankwatch.science.legs import split_into_legs
from plankwatch.science.series import Floats, Series, Times, first_of_each, series_of

# The channels that slices use. A value outside the range is a sensor's fault, or its mark for a missing value.
CHANNELS = {"pressure_dbar": (-20, 11_500), "depth_m": (-20, 11_000), "temperature_c": (-3, 45), "salinity": (0, 60)}
_DECK, _SURFACE, _STOPPED, _NO_FRAMES, _PERIOD = range(1, 6)  # The `slices` view names them.
_DECK_M = 0.3
_USUAL_LATITUDE = 45.0  # Without a position, this keeps depth right to 0.3%.


def check_channels(names: Collection[str]) -> None:
    """Any name may be kept, but one that is nearly a channel's would be kept and silently not used."""
    for name in names:
        for channel in CHANNELS:
            if name != channel and name.lower() in (channel, channel.partition("_")[0], channel[:4]):
                raise ValueError(f"{name} would not be used. Write {channel}.")


def _period(period: object) -> tuple[datetime, datetime]:
    """From a pair of times or "FROM/UNTIL", in UTC unless they name a zone."""
    try:
        parts = period.split("/") if isinstance(period, str) else period if isinstance(period, list | tuple) else ()
        start, end = (datetime.fromisoformat(str(part).strip()) for part in parts)
    except ValueError:
        raise ValueError(f"{period} is not a period. Write it like 2019-08-11T06:30/2019-08-11T06:45.") from None
    start, end = (moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC) for moment in (start, end))
    if start >= end:
        raise ValueError(f"{period} ends before it begins.")
    return start, end


class TowSettings(BaseModel, frozen=True, extra="forbid", strict=True, allow_inf_nan=False):
    """The commented template, config.toml, explains each setting."""

    frame_volume_ml: float | None = None
    frame_columns: list[str] = ["conductivity_s_m", "temperature_c", "pressure_dbar", "salinity"]
    frame_rate_hz: float | None = Field(None, ge=1, le=200)
    layback_m: float = Field(0, ge=0, le=5000)
    surface_m: float = Field(2, ge=0, le=500)
    least_speed_m_s: float = Field(0.25, ge=0, le=5)
    least_leg_m: float = Field(5, ge=0.5, le=1000)
    camera_gap_s: float = Field(60, gt=0, le=3600)
    sensor_gap_s: float = Field(15, gt=0, le=3600)
    position_gap_s: float = Field(120, gt=0, le=3600)
    field_of_view_mm: float | None = Field(None, ge=0.5, le=500)
    frame_width_px: int = Field(1024, ge=100, le=20_000)
    clock_offset_s: float = Field(0, ge=-366 * 86_400, le=366 * 86_400)
    true_year: int | None = Field(None, ge=1980, le=2200)
    excluded: list[tuple[datetime, datetime]] = Field([], strict=False)

    @field_validator("excluded", mode="before")
    @classmethod
    def _periods(cls, periods: object) -> object:
        return [_period(period) for period in periods] if isinstance(periods, list) else periods

    @field_validator("frame_volume_ml")
    @classmethod
    def _plausible_volume(cls, value: float | None) -> float | None:
        if value is not None and value > 2000:
            raise ValueError(f"{value:g} looks like mm³. Write millilitres: {value / 1000:g}.")
        if value is not None and value < 0.1:
            raise ValueError(f"{value:g} is too small for a frame. Write millilitres, such as 83.663.")
        return value

    @field_validator("frame_columns")
    @classmethod
    def _known_spelling(cls, names: list[str]) -> list[str]:
        check_channels(names)
        return names

    @property
    def pixel_mm(self) -> float | None:
        return self.field_of_view_mm and self.field_of_view_mm / self.frame_width_px

    @property
    def reach_ms(self) -> int:
        """No observation changes a slice that is further from it than this, other than through the layback."""
        return round(2000 * max(self.camera_gap_s, self.sensor_gap_s, self.position_gap_s)) + 3 * SHORTEST_RUN_MS


class Observations(NamedTuple):
    frame_ms: Times
    roi_ms: Times
    channels: Mapping[str, Series]
    ship: Series  # of points


class Slices(NamedTuple):
    """Columns in the order of time. NaN is unknown."""

    start_ms: Times
    frames: Floats
    estimated: Floats  # 1 if the frames come from the frame rate
    excluded: Floats  # the reason, or 0 if it counts
    depth_m: Floats
    temperature_c: Floats
    salinity: Floats
    latitude: Floats
    longitude: Floats
    leg: Floats
    direction: Floats
    distance_m: Floats


class Places(NamedTuple):
    """For each of the observations' ROI times."""

    slice_ms: Times
    depth_m: Floats


def start_of_last_ms(seconds: int, until_ms: int) -> int:
    """Where a tow's last `seconds` begin. They are whole ones, since no slice crosses a second."""
    return (until_ms // 1000 + 1 - seconds) * 1000


def cut_slices(seen: Observations, settings: TowSettings) -> tuple[Slices, Places]:
    """All that depends only on observations nearby in time. `join_up` adds the rest."""
    ticks = camera_ticks(seen.frame_ms, seen.roi_ms, settings.frame_rate_hz, settings.camera_gap_s)
    seconds, in_second = np.unique(ticks.at_ms // 1000, return_inverse=True)
    middle_ms = seconds * 1000 + 500
    ship = track.without_jumps(seen.ship)
    latitude, longitude = track.to_degrees(
        track.vehicle_points(ship, middle_ms, settings.layback_m, settings.position_gap_s)
    )

    def channel(name: str) -> Floats:
        return seen.channels[name].sample(ticks.at_ms, settings.sensor_gap_s)

    depth_m = channel("depth_m")
    by_pressure_m = -gsw.z_from_p(channel("pressure_dbar"), np.nan_to_num(latitude, nan=_USUAL_LATITUDE)[in_second])
    depth_m = np.where(np.isnan(depth_m), by_pressure_m, depth_m)

    # A vertical cast from a ship on station moves through the water. With either speed unknown, nothing is stopped.
    ahead_m_s = np.linalg.norm(ship.rate_per_s(middle_ms, settings.position_gap_s), axis=1)
    down_m_s = series_of(ticks.at_ms, depth_m).rate_per_s(middle_ms, settings.sensor_gap_s)
    stopped = (np.hypot(ahead_m_s, down_m_s) < settings.least_speed_m_s)[in_second]
    in_period = np.zeros(len(seconds), bool)
    for start, end in settings.excluded:
        in_period |= (start.timestamp() < seconds + 1) & (seconds < end.timestamp())
    reasons = [in_period[in_second], depth_m < min(_DECK_M, settings.surface_m), depth_m < settings.surface_m, stopped]
    excluded = np.select(reasons, [_PERIOD, _DECK, _SURFACE, _STOPPED])

    metre = np.floor(np.nan_to_num(depth_m, nan=-100)).astype(np.int64) + 100
    kind = excluded * 4 + ticks.logged * 2 + np.isnan(ticks.frames)
    _, first, of_tick = np.unique((in_second * 2**14 + metre) * 32 + kind, return_index=True, return_inverse=True)
    first, of_tick = np.sort(first), np.argsort(np.argsort(first))[of_tick]

    def mean(values: Floats) -> Floats:
        with np.errstate(invalid="ignore"):
            return np.bincount(of_tick, np.nan_to_num(values)) / np.bincount(of_tick, np.isfinite(values))

    frames, unknown = np.bincount(of_tick, ticks.frames).astype(float), np.full(len(first), np.nan)
    slices = Slices(
        start_ms=ticks.at_ms[first],
        frames=frames,
        estimated=np.where(ticks.logged[first] | np.isnan(frames), 0.0, 1.0),
        excluded=excluded[first].astype(float),
        depth_m=mean(depth_m),
        temperature_c=mean(channel("temperature_c")),
        salinity=mean(channel("salinity")),
        latitude=latitude[in_second[first]],
        longitude=longitude[in_second[first]],
        leg=unknown,
        direction=unknown,
        distance_m=unknown,
    )
    tick_of_roi = np.searchsorted(ticks.at_ms, seen.roi_ms, "right") - 1
    return slices, Places(slices.start_ms[of_tick[tick_of_roi]], depth_m[tick_of_roi])


def join_up(slices: Slices, settings: TowSettings) -> Slices:
    """Add what depends on the whole tow: legs, distance, and whether ROIs without frames can be counted."""
    leg, direction = split_into_legs(slices.start_ms, slices.depth_m, settings.least_leg_m)

    placed = np.flatnonzero(np.isfinite(slices.latitude))
    fixes = placed[first_of_each(slices.start_ms[placed], 1000)]
    run = track.distance_run(
        Series(slices.start_ms[fixes], track.to_points(slices.latitude[fixes], slices.longitude[fixes]))
    )
    distance_m = np.full(len(leg), np.nan)
    distance_m[placed] = run.sample(slices.start_ms[placed], np.inf)

    excluded = np.where(slices.excluded == _NO_FRAMES, 0, slices.excluded)
    if np.isfinite(slices.frames).any():
        excluded[np.isnan(slices.frames) & (excluded == 0)] = _NO_FRAMES
    return slices._replace(excluded=excluded, leg=leg, direction=direction, distance_m=distance_m)
