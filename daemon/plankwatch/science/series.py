"""Measurements in time, read at other times."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Times = NDArray[np.int64]  # milliseconds since 1970
Floats = NDArray[np.float64]
_HOLD_MS = 1000  # A reading also stands for this long beside a gap, and at either end.


class Series(NamedTuple):
    at_ms: Times  # rising strictly
    values: Floats  # (n,) or (n, k), with no NaN

    def sample(self, at_ms: Times, longest_gap_s: float) -> Floats:
        """Linear between readings, and NaN where they are further apart than `longest_gap_s`."""
        if not len(self.at_ms):
            return np.full((len(at_ms), *self.values.shape[1:]), np.nan)
        following = np.searchsorted(self.at_ms, at_ms, "right")
        before, after = np.maximum(following - 1, 0), np.minimum(following, len(self.at_ms) - 1)
        since_ms, until_ms = np.abs(at_ms - self.at_ms[before]), np.abs(self.at_ms[after] - at_ms)
        bridged = (before < after) & (since_ms + until_ms <= longest_gap_s * 1000)
        held = np.where(np.minimum(since_ms, until_ms) <= _HOLD_MS, until_ms < since_ms, np.nan)
        share = np.where(bridged, since_ms / np.maximum(1, since_ms + until_ms), held)
        values: Floats = self.values[before] + (share * (self.values[after] - self.values[before]).T).T
        return values

    def rate_per_s(self, at_ms: Times, longest_gap_s: float, reach_s: int = 10) -> Floats:
        """The change over `reach_s` either side, or one side only at an end. That is longer than waves and noise."""
        here = self.sample(at_ms, longest_gap_s)
        steps = [sign * (self.sample(at_ms + sign * reach_s * 1000, longest_gap_s) - here) for sign in (-1, 1)]
        with np.errstate(invalid="ignore"):
            rate: Floats = np.nansum(steps, axis=0) / (reach_s * np.isfinite(steps).sum(axis=0))
        return rate


def series_of(at_ms: Times, values: Floats) -> Series:
    """Sorted, without NaN, and with the first of the readings that share a time."""
    known = np.isfinite(values).all(axis=tuple(range(1, values.ndim)))
    times, first = np.unique(at_ms[known], return_index=True)
    return Series(times, values[known][first])


def patch(preferred_first: Sequence[Series], longest_gap_s: float) -> Series:
    """The first series, with its gaps filled from the others. Mixing two instruments would make a zigzag."""
    whole, *others = preferred_first
    for other in others:
        gaps_ms = np.diff(whole.at_ms.astype(float), prepend=-np.inf, append=np.inf)
        wanted = gaps_ms[np.searchsorted(whole.at_ms, other.at_ms)] > longest_gap_s * 1000
        whole = series_of(np.append(whole.at_ms, other.at_ms[wanted]), np.append(whole.values, other.values[wanted], 0))
    return whole


def first_of_each(at_ms: Times, period_ms: int) -> NDArray[np.bool_]:
    """Marks the first of the rising times in each fixed period."""
    return np.diff(at_ms // period_ms, prepend=-1).astype(bool)
