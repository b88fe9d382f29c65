"""Splits a tow into up and down legs."""

from itertools import pairwise

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from plankwatch.science.series import Floats, Times

_LONGEST_PAUSE_S = 300  # After a longer one, a new leg begins.


def split_into_legs(at_ms: Times, depth_m: Floats, least_leg_m: float) -> tuple[Floats, Floats]:
    """For each of the rising times: its leg's number from 1, and 1 for down, −1 for up or 0. NaN without a depth."""
    leg, direction = np.full((2, len(at_ms)), np.nan)
    known = np.isfinite(depth_m)
    if not known.any():
        return leg, direction
    seconds, of_row = np.unique(at_ms[known] // 1000, return_inverse=True)
    depths_m = np.bincount(of_row, depth_m[known]) / np.bincount(of_row)
    starts: dict[int, int] = {}
    for first, end in pairwise([0, *np.flatnonzero(np.diff(seconds) > _LONGEST_PAUSE_S) + 1, len(seconds)]):
        starts |= {first + index: sign for index, sign in _turns(_despiked(depths_m[first:end]), least_leg_m).items()}
    numbers = np.searchsorted(list(starts), of_row, "right")
    leg[known], direction[known] = numbers, np.array(list(starts.values()))[numbers - 1]
    return leg, direction


def _despiked(depth_m: Floats) -> Floats:
    median: Floats = np.sort(sliding_window_view(np.pad(depth_m, 1, "edge"), 3))[:, 1]
    return median


def _turns(depth_m: Floats, least_leg_m: float) -> dict[int, int]:
    """The index at which each leg starts, with its direction. A turn counts once the vehicle is far enough from it."""
    slopes = np.sign(np.diff(depth_m, prepend=np.nan, append=np.nan))
    extremes = np.flatnonzero(slopes[:-1] != slopes[1:])
    turns, sign, extreme, extreme_m = {0: 0}, 0, 0, 0.0
    top_m = bottom_m = depth_m[0]
    for index, here_m in zip(extremes.tolist(), depth_m[extremes].tolist(), strict=True):
        if not sign:
            top_m, bottom_m = min(top_m, here_m), max(bottom_m, here_m)
            if bottom_m - top_m >= least_leg_m:
                sign = turns[0] = 1 if here_m == bottom_m else -1
                extreme, extreme_m = index, here_m
        elif sign * (here_m - extreme_m) > 0:
            extreme, extreme_m = index, here_m
        elif sign * (extreme_m - here_m) >= least_leg_m:
            sign = turns[extreme] = -sign
            extreme, extreme_m = index, here_m
    return turns
