"""Round sizes for the bins of a plot."""

import math

_STEPS_S = (1, 2, 5, 10, 15, 20, 30, 60, 120, 180, 300, 600, 900, 1800, 3600, 7200, 21_600, 86_400)
_STEPS_M = (1, 2, 5, 10, 20, 50, 100, 500)
_ROWS = 30


def time_step_s(least_s: float) -> int:
    return _round_up(least_s, _STEPS_S)


def depth_step_m(deepest_m: float) -> int:
    return _round_up(deepest_m / _ROWS, _STEPS_M)


def _round_up(wanted: float, steps: tuple[int, ...]) -> int:
    return next((step for step in steps if step >= wanted), steps[-1] * math.ceil(wanted / steps[-1]))
