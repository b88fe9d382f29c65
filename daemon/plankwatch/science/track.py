"""Positions. They are points in space, in metres from the Earth's centre, so the date line is nothing special."""

import numpy as np

from plankwatch.science.series import Floats, Series, Times, first_of_each

EARTH_RADIUS_M = 6_371_008.8
LONGEST_FOLLOWING_MS = 1_800_000  # A vehicle that would be this far behind the ship in time is not being towed.
_KNOT_MS = 10_000  # Summing shorter steps would count the receiver's noise as distance.
_IMPOSSIBLE_M_S = 30.0
_STEERAGE_M_S = 0.25


def to_points(latitude: Floats, longitude: Floats) -> Floats:
    """(n, 3) points from degrees."""
    north, east = np.radians(latitude), np.radians(longitude)
    unit: Floats = np.column_stack([np.cos(north) * np.cos(east), np.cos(north) * np.sin(east), np.sin(north)])
    return EARTH_RADIUS_M * unit


def to_degrees(points: Floats) -> tuple[Floats, Floats]:
    """Latitude, and longitude from −180 to 180."""
    x, y, z = points.T
    return np.degrees(np.arctan2(z, np.hypot(x, y))), np.degrees(np.arctan2(y, x))


def without_jumps(track: Series) -> Series:
    """Drop each fix that no ship could have both reached and left, as a garbled sentence gives."""
    if len(track.at_ms) < 3:
        return track
    too_fast = _steps_m(track.values) > _IMPOSSIBLE_M_S * np.maximum(1, np.diff(track.at_ms) / 1000)
    reached, left = np.append(not too_fast[1], too_fast), np.append(too_fast, not too_fast[-2])
    return Series(track.at_ms[~(reached & left)], track.values[~(reached & left)])


def distance_run(track: Series) -> Series:
    """Metres along the track since its first fix."""
    knots = first_of_each(track.at_ms, _KNOT_MS)
    knots[-1:] = True
    return Series(track.at_ms[knots], np.cumsum(np.append(0, _steps_m(track.values[knots])))[: knots.sum()])


def vehicle_points(ship: Series, at_ms: Times, layback_m: float, longest_gap_s: float) -> Floats:
    """Where the ship was `layback_m` earlier along its track, or straight astern if the track does not reach back."""
    here = ship.sample(at_ms, longest_gap_s)
    if not layback_m or not len(ship.at_ms):
        return here
    run = distance_run(ship)
    passed_ms = np.interp(np.interp(at_ms, *run) - layback_m, run.values, run.at_ms, left=0).round().astype(np.int64)
    passed = ship.sample(passed_ms, longest_gap_s)
    velocity = np.nan_to_num(ship.rate_per_s(at_ms, longest_gap_s))
    speed = np.linalg.norm(velocity, axis=1, keepdims=True)
    astern = here - layback_m * velocity / np.where(speed > _STEERAGE_M_S, speed, np.inf)
    follows = np.isfinite(passed + here) & (at_ms - passed_ms <= LONGEST_FOLLOWING_MS)[:, None]
    return np.where(follows, passed, astern)


def _steps_m(points: Floats) -> Floats:
    steps: Floats = np.linalg.norm(np.diff(points, axis=0), axis=1)
    return steps
