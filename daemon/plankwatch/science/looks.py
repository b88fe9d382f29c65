"""Tells a change in the pictures from a change in the community.

Each ROI is compared with the calibration images of its own class, so other animals alone change nothing here.
"""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from plankwatch.science.series import Floats

Fault = Literal["dark", "speck", "unfamiliar", "dim", "bright", "blurred", "doubtful"]
LEAST_ROIS, ENOUGH_ROIS = 50, 200
_STEPS = 32  # of the two stored bytes, for a factor of e
_LIMITS = np.array([0.25, 0.2, 0.3])  # for the logarithms of light, sharpness and size: five times their usual drift
_CLASS_DRIFT = 0.3  # of a class's spread, by which its mean wanders without any fault
_DARK = -1.6  # a fifth of the usual light
_SPECK_SHARE = 0.15
_AS_ONE_NUMBER = 2 ** np.array([54, 46, 23, 0])  # Sorting rows of looks is many times slower.
_SPECK_TOLERANCES = np.array([2, 3, 2, 2])


@dataclass(frozen=True)
class UsualLooks:
    """Of calibration images by most likely class: the logarithms of light, sharpness and size."""

    counts: list[int]
    means: list[tuple[float, float, float]]
    spreads: tuple[float, float, float]  # within a class


class Pictures(NamedTuple):
    """How some ROIs stand to calibration. A ratio is None for a model that does not know its images' looks."""

    discarded_share: float
    expected_share: float | None
    light: float | None
    sharpness: float | None
    size: float | None
    speck_share: float | None
    fault: Fault | None


def measure_looks(pixels: NDArray[np.uint8], size_px: NDArray[np.floating]) -> NDArray[np.int64]:
    """(n, side, side, 3) pixels to (n, 4): light and sharpness, which each fit a byte, then width and height.

    Light is the pixels' standard deviation, so it serves a dark and a bright background. Sharpness is the energy of
    their second differences over that of their first, which light does not change.
    """
    green = pixels[:, ::3, :, 1].astype(np.float32)
    first = np.diff(green, axis=2)
    second = np.diff(first, axis=2)
    ratio = (np.einsum("nyx,nyx->n", second, second) + 1) / (np.einsum("nyx,nyx->n", first, first) + 1)
    green -= green.mean(axis=(1, 2), keepdims=True)
    spread = np.sqrt(np.einsum("nyx,nyx->n", green, green) / green[0].size)
    stored = _STEPS * np.column_stack([np.log1p(spread), np.log(ratio) + 6])
    return np.column_stack([np.rint(stored).clip(0, 255), size_px]).astype(np.int64)


def usual_looks(looks: NDArray[np.int64], class_index: NDArray[np.intp], classes: int) -> UsualLooks:
    counts, means = _by_class(logs := _logarithms(looks), class_index, classes)
    squares = ((logs - means[class_index]) ** 2).sum(axis=0) / max(1, len(logs) - np.count_nonzero(counts))
    spreads = np.sqrt(squares).clip(min=1 / _STEPS)
    return UsualLooks(counts.tolist(), list(map(tuple, means.round(3).tolist())), tuple(spreads.round(3).tolist()))


def judge_pictures(
    looks: NDArray[np.int64],
    class_index: NDArray[np.intp],
    accepted: NDArray[np.bool_],
    discard_rates: Floats | None,
    usual: UsualLooks | None,
) -> Pictures:
    """`discard_rates` are those of calibration, for each class."""
    discarded = float(1 - accepted.mean())
    expected = None if discard_rates is None else float(discard_rates[class_index].mean())
    noise = np.sqrt(discarded * (1 - discarded) / len(accepted))
    is_doubtful = expected is not None and discarded - 2 * noise > 2 * expected + 0.1
    found: dict[Fault, bool] = {}
    ratios, speck = [None] * 3, None
    if usual:
        changes, errors = _changes(looks, class_index, usual)
        light, sharpness, size = np.sign(changes) * (np.abs(changes) > _LIMITS + 2 * errors)
        ratios, speck = np.exp(changes).tolist(), _speck_share(looks)
        found = {
            "dark": light < 0 and changes[0] < _DARK and (not size or speck > _SPECK_SHARE),
            "speck": speck > _SPECK_SHARE,
            "unfamiliar": size != 0,
            "blurred": sharpness < 0 and changes[1] < -abs(changes[0]),
            "dim": light < 0,
            "bright": light > 0,
        }
        found["unfamiliar"] |= sharpness != 0 and not (found["blurred"] or light)
        # A model outlasts half the light, so with less change than that its doubt has another cause.
        found["unfamiliar"] |= is_doubtful and light != 0 and abs(changes[0]) < np.log(2) and not found["blurred"]
    found["doubtful"] = is_doubtful
    return Pictures._make([discarded, expected, *ratios, speck, next((fault for fault in found if found[fault]), None)])


def _changes(looks: NDArray[np.int64], class_index: NDArray[np.intp], usual: UsualLooks) -> tuple[Floats, Floats]:
    """The mean change over the classes, and its standard error. No class weighs more than its drift allows."""
    counts, means = _by_class(_logarithms(looks), class_index, len(usual.counts))
    with np.errstate(divide="ignore"):
        weights = 1 / (1 / counts + 1 / np.array(usual.counts) + _CLASS_DRIFT**2)
    total = max(weights.sum(), 1e-9)
    return weights @ (means - np.array(usual.means)) / total, np.array(usual.spreads) / np.sqrt(total)


def _speck_share(looks: NDArray[np.int64]) -> float:
    """The largest share of ROIs that look all but the same."""
    some = looks[:: 1 + len(looks) // 1000]
    _, first, counts = np.unique(some @ _AS_ONE_NUMBER, return_index=True, return_counts=True)
    commonest = some[first[np.argsort(-counts, kind="stable")[:3]]]
    return float((np.abs(looks - commonest[:, None]) <= _SPECK_TOLERANCES).all(axis=2).mean(axis=1).max())


def _logarithms(looks: NDArray[np.int64]) -> Floats:
    return np.column_stack([looks[:, :2] / _STEPS, np.log(looks[:, 2] * looks[:, 3]) / 2])


def _by_class(values: Floats, class_index: NDArray[np.intp], classes: int) -> tuple[NDArray[np.intp], Floats]:
    counts = np.bincount(class_index, minlength=classes)
    sums = np.column_stack([np.bincount(class_index, column, classes) for column in values.T])
    return counts, sums / np.maximum(counts, 1)[:, None]
