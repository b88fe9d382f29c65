"""Fits t = a·e^(b·BC) on communities resampled from validation images."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from plankwatch.classify.card import LawCheck
from plankwatch.classify.classes import Labels
from plankwatch.science import shift
from plankwatch.science.tradeoffs import Outcomes

SAMPLE_SIZE = 5000
_CHECKED_SIZES = (200, 1000, 5000, 50_000, 1_000_000)
_FLOOR = 5.0
_QUANTILE = 0.95  # Observed thresholds scatter widely, and one that is too low does the harm.


class _Community(NamedTuple):
    bray_curtis: float
    accepted: NDArray[np.int64]  # for each living label
    right: NDArray[np.int64]


def fit_law(outcomes: Outcomes, labels: Labels, rng: np.random.Generator) -> shift.ThresholdLaw:
    communities = list(_resample(outcomes, labels, SAMPLE_SIZE, 2000, rng))
    thresholds = [shift.observed_threshold(c.accepted, c.right) for c in communities]
    return regress(np.array([c.bray_curtis for c in communities]), np.array(thresholds, float))


def regress(dissimilarity: NDArray[np.float64], thresholds: NDArray[np.float64]) -> shift.ThresholdLaw:
    """Quantile regression of log t on BC, for thresholds of `SAMPLE_SIZE` ROIs."""
    log_t = np.log(np.maximum(1, thresholds))
    slopes = np.linspace(0, 12, 241)
    residuals = log_t - slopes[:, None] * dissimilarity
    log_a = np.quantile(residuals, _QUANTILE, axis=1)
    errors = residuals - log_a[:, None]
    best = np.argmin(np.sum(errors * (_QUANTILE - (errors < 0)), axis=1))
    return shift.ThresholdLaw(a=np.exp(log_a[best]), b=slopes[best], sample_size=SAMPLE_SIZE, floor=_FLOOR)


def check_law(outcomes: Outcomes, labels: Labels, rng: np.random.Generator) -> list[LawCheck]:
    """Fit on each half of the images, and try the result on the other half at several sample sizes."""
    order = np.lexsort((rng.random(len(outcomes.truth)), outcomes.truth))
    halves = [Outcomes(*(column[order[start::2]] for column in outcomes)) for start in (0, 1)]  # type: ignore[arg-type]
    laws = [fit_law(half, labels, rng) for half in halves]
    checks = []
    for size in _CHECKED_SIZES:
        successes, in_pure, in_all = [], 0, 0
        for law, other_half in zip(laws, reversed(halves), strict=True):
            for community in _resample(other_half, labels, size, 250, rng):
                threshold = shift.pure_class_threshold(community.bray_curtis, law, size)
                precision = shift.pure_precision(community.accepted, community.right, threshold)
                successes.append(precision is None or precision > shift.PURE_PRECISION)
                in_pure += community.accepted[community.accepted > threshold].sum()
                in_all += community.accepted.sum()
        checks.append(LawCheck(sample_size=size, success_share=np.mean(successes), pure_share=in_pure / max(1, in_all)))
    return checks


def random_shares(training: ArrayLike, at_hand: NDArray[np.intp], rng: np.random.Generator) -> NDArray[np.float64]:
    """A community from like the training set to very unlike it, with some classes absent, but not all `at_hand`."""
    strength = rng.random()
    shares = np.asarray(training) * rng.lognormal(0, 3 * strength, np.shape(training))
    absent = rng.random(len(shares)) < 0.7 * strength
    absent[rng.choice(at_hand)] = False
    return np.where(absent, 0, shares)


def _resample(
    outcomes: Outcomes, labels: Labels, size: int, repeats: int, rng: np.random.Generator
) -> Iterator[_Community]:
    count = len(labels.names)
    support = np.bincount(outcomes.truth, minlength=count)
    (truth, predicted, accepted), images = np.unique(np.array(outcomes), axis=1, return_counts=True)
    living = np.array(labels.living)

    def by_label(drawn: NDArray[np.int64]) -> NDArray[np.int64]:
        return np.bincount(predicted, drawn, count).astype(np.int64)

    for _ in range(repeats):
        shares = random_shares(labels.training_counts, truth, rng)
        chances = shares[truth] * images / support[truth]
        drawn = rng.multinomial(size, chances / chances.sum())
        yield _Community(
            shift.bray_curtis(by_label(drawn), labels.training_counts),
            by_label(drawn * accepted)[living],
            by_label(drawn * accepted * (truth == predicted))[living],
        )
