"""Per-class probability filters (Faillettaz et al. 2016, as used by Plonus et al. 2021)."""

from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from plankwatch.science.quality import wilson_interval

SCORE_SCALE = 65535
_LEAST_SUPPORT, _LEAST_FILTER_OF_FEW = 20, 0.9  # A few right answers say nothing of the doubtful ones to come.
_LEAST_FILTER = 0.5  # A calibrated answer below this is more likely wrong than right.


class Verdicts(NamedTuple):
    """What is concluded about each of n ROIs."""

    class_index: NDArray[np.intp]  # the most likely class
    probability: NDArray[np.float64]
    accepted: NDArray[np.bool_]


def quantise(probabilities: NDArray[np.floating]) -> NDArray[np.uint16]:
    """Scores as they are stored. Every verdict is made from these, so it can be made again from the database."""
    return np.rint(probabilities * SCORE_SCALE).astype(np.uint16)


def judge(scores: NDArray[np.uint16], filters: NDArray[np.float64]) -> Verdicts:
    """Accept each row of (n, classes) scores whose most likely class reaches that class's filter."""
    class_index = scores.argmax(axis=1)
    probability = scores.max(axis=1) / SCORE_SCALE
    return Verdicts(class_index, probability, probability >= filters[class_index])


class FilterCurve(BaseModel, frozen=True):
    """One class's trade-off on labelled images, at 0, 0.5 and 0.9, and just above each of its mistakes."""

    points: list[tuple[float, int, int]]  # the filter, the images that it keeps, and the right ones among them
    missed: int  # images of the class that were given to another


class Choice(NamedTuple):
    filter: float
    support: int  # the images that it kept
    precision: float | None
    precision_low: float | None  # the lower end of Wilson's 95% interval
    recall: float | None
    mark: Literal["", "too few", "not reached"]


def filter_curves(scores: NDArray[np.uint16], truth: NDArray[np.intp], correct: NDArray[np.bool_]) -> list[FilterCurve]:
    """`correct` may be true for another class than the true one, if both are in one group."""
    verdicts, curves = judge(scores, np.zeros(scores.shape[1])), []
    for index in range(scores.shape[1]):
        probability, right = (column[verdicts.class_index == index] for column in (verdicts.probability, correct))
        filters = np.unique([0, _LEAST_FILTER, _LEAST_FILTER_OF_FEW, *(probability[~right] + 0.5 / SCORE_SCALE)])
        kept, hits = (len(p) - np.searchsorted(np.sort(p), filters) for p in (probability, probability[right]))
        points = list(zip(filters.tolist(), kept.tolist(), hits.tolist(), strict=True))
        curves.append(FilterCurve(points=points, missed=int(np.sum((truth == index) & ~correct))))
    return curves


def choose_filter(curve: FilterCurve, filter_set: str) -> Choice:
    """`filter_set` is none, F1 for the best F1, or P95 and the like for the lowest filter that reaches the precision.

    A class that never reaches it, or was never predicted, has only calibration to go by: its filter is the precision
    itself, or just above its most confident mistake.
    """
    total, is_reached = curve.points[0][2] + curve.missed, True
    if filter_set == "none":
        least, kept, right = curve.points[0]
    elif filter_set == "F1":
        least, kept, right = max(curve.points, key=lambda point: point[2] / max(1, point[1] + total))
    else:
        precision = float(filter_set[1:]) / 100
        allowed = (
            p for p in curve.points if p[0] >= (_LEAST_FILTER_OF_FEW if p[1] < _LEAST_SUPPORT else _LEAST_FILTER)
        )
        reaching = (p for p in allowed if p[1] and p[2] / p[1] >= precision)
        least, kept, right = next(reaching, (max(precision, curve.points[-1][0]), 0, 0))
        is_reached = kept > 0 or not curve.points[0][1]
    precisions = (right / kept, wilson_interval(right, kept)[0]) if kept else (None, None)
    mark = "too few" if kept < _LEAST_SUPPORT else ""
    return Choice._make(
        [least, kept, *precisions, right / total if total else None, mark if is_reached else "not reached"]
    )


def fit_filters(scores: NDArray[np.uint16], correct: NDArray[np.bool_], precision: float) -> NDArray[np.float64]:
    """Each class's lowest filter at which its accepted ROIs reach `precision`."""
    curves = filter_curves(scores, scores.argmax(axis=1), correct)
    return np.array([choose_filter(curve, f"P{precision * 100:g}").filter for curve in curves])
