"""The analyses of Plonus et al. 2021 on a validated set: their Tables 3, 4 and 5, and the bootstrap of t."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from plankwatch.science.quality import measure_quality
from plankwatch.science.shift import observed_threshold

BOOTSTRAPS, BOOTSTRAP_SHARE = 100, 0.75


class Outcomes(NamedTuple):
    """For each validated image: its true label, its predicted label, and whether the filters accept it."""

    truth: NDArray[np.intp]
    predicted: NDArray[np.intp]
    accepted: NDArray[np.bool_]


class Purity(NamedTuple):
    """Table 3, before or after the filters. Of the living classes that were predicted, an empty one has no hit."""

    filtered: bool
    true_classes: int
    empty_classes: int
    pure_true: int
    pure_empty: int
    t: int
    mean_f1: float | None  # These three are over the pure classes.
    mean_precision: float | None
    mean_recall: float | None
    discarded_share: float  # of the ROIs that were given to true classes


class TopK(NamedTuple):
    """Table 4. The means are over the living classes that are present."""

    k: int
    mean_recall: float | None
    mean_share_to_review: float | None


class Candidates(NamedTuple):
    """Table 5: the images with a class among their top k."""

    label: str
    support: int
    recall: float | None
    found: int
    to_review: int
    share_to_review: float
    wrong_for_each_right: float | None


def threshold_of(outcomes: Outcomes, living: Sequence[bool]) -> int:
    """The observed t."""
    kept, right = _kept_and_right(outcomes, len(living))
    return observed_threshold(kept[list(living)], right[list(living)])


def bootstrap_thresholds(outcomes: Outcomes, living: Sequence[bool], rng: np.random.Generator) -> list[int]:
    """Each is of a random three quarters of the accepted images."""
    kept = np.flatnonzero(outcomes.accepted)
    draws = (rng.choice(kept, round(BOOTSTRAP_SHARE * len(kept)), replace=False) for _ in range(BOOTSTRAPS))
    return [threshold_of(Outcomes._make(column[rows] for column in outcomes), living) for rows in draws]


def purity(outcomes: Outcomes, living: Sequence[bool]) -> list[Purity]:
    """Both rows use the t of the filtered images, as the paper does."""
    t, rows = threshold_of(outcomes, living), []
    for filtered in (False, True):
        stage = outcomes if filtered else outcomes._replace(accepted=np.ones(len(outcomes.truth), bool))
        kept, right = _kept_and_right(stage, len(living))
        classes = measure_quality([""] * len(living), *stage).classes
        is_true, is_pure = np.array(living) & (right > 0), np.array(living) & (kept > t)
        is_empty = np.array(living) & (kept > 0) & ~is_true
        figures = [
            (2 * right[i] / (kept[i] + c.support), c.filtered_precision or 0, c.filtered_recall or 0)
            for i, c in enumerate(classes)
            if is_pure[i]
        ]
        sizes = [int(part.sum()) for part in (is_true, is_empty, is_pure & is_true, is_pure & is_empty)]
        means = np.mean(figures, axis=0).tolist() if figures else [None] * 3
        of_true = is_true[stage.predicted]
        rows.append(
            Purity._make(
                [filtered, *sizes, t, *means, float(np.sum(of_true & ~stage.accepted) / max(1, of_true.sum()))]
            )
        )
    return rows


def among_top(scores: NDArray[np.uint16], label_of_class: NDArray[np.intp], k: int) -> NDArray[np.bool_]:
    """(images, labels). A score of 0 is among nobody's likeliest."""
    kth = np.sort(scores, axis=1)[:, -min(k, scores.shape[1]), None]
    among: NDArray[np.bool_] = ((scores >= kth) & (scores > 0)) @ np.eye(label_of_class.max() + 1, dtype=bool)[
        label_of_class
    ]
    return among


def candidates(among: NDArray[np.bool_], truth: NDArray[np.intp], labels: Sequence[str]) -> list[Candidates]:
    rows = []
    for index, label in enumerate(labels):
        support, shown = int(np.sum(truth == index)), int(among[:, index].sum())
        found = int(among[truth == index, index].sum())
        effort = shown / len(truth), (shown - found) / found if found else None
        rows.append(Candidates(label, support, found / support if support else None, found, shown, *effort))
    return rows


def top_k(k: int, rows: Sequence[Candidates]) -> TopK:
    present = [(row.recall, row.share_to_review) for row in rows if row.recall is not None]
    return TopK._make([k, *(np.mean(present, axis=0).tolist() if present else (None, None))])


def _kept_and_right(outcomes: Outcomes, labels: int) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    truth, predicted, accepted = outcomes
    return np.bincount(predicted[accepted], minlength=labels), np.bincount(
        predicted[accepted & (truth == predicted)], minlength=labels
    )
