"""Per-class probability filters (Faillettaz et al. 2016, as used by Plonus et al. 2021)."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

SCORE_SCALE = 65535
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


def fit_filters(scores: NDArray[np.uint16], correct: NDArray[np.bool_], precision: float) -> NDArray[np.float64]:
    """Each class's lowest filter at which its accepted ROIs reach `precision`.

    A class that never does, or was never predicted, has only calibration to go by: its filter is `precision` itself,
    or just above its most confident mistake.
    """
    filters = np.zeros(scores.shape[1])
    verdicts = judge(scores, filters)
    for index in range(len(filters)):
        probability, right = (column[verdicts.class_index == index] for column in (verdicts.probability, correct))
        above_mistakes = probability[~right] + 0.5 / SCORE_SCALE
        candidates = np.unique(np.append(above_mistakes, _LEAST_FILTER).clip(min=_LEAST_FILTER))
        filters[index] = max(precision, candidates[-1])
        for candidate in candidates:
            kept = right[probability >= candidate]
            if kept.size and kept.mean() >= precision:
                filters[index] = candidate
                break
    return filters
