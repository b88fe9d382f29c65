"""Data set shift and the pure-class threshold (Plonus et al. 2021)."""

import math
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import BaseModel, Field

PURE_PRECISION = 0.9


class ThresholdLaw(BaseModel, frozen=True, extra="forbid"):
    """t = a·e^(b·BC), and the conventions under which a and b were fitted."""

    a: float = Field(gt=0)
    b: float = Field(ge=0)
    bray_curtis_on: Literal["proportions", "counts"] = "proportions"
    sample_size: int | None = None  # t is for this many ROIs and scales with their number; None for no scaling
    floor: float = 0.0
    least_rois: int = 200  # With fewer, shift and purity are not yet known.


PAPER_LAW = ThresholdLaw(a=0.64, b=5.21, bray_curtis_on="counts")


class Shift(NamedTuple):
    """How one sample of ROIs stands to the training set. None means not yet known."""

    n: int
    bray_curtis: float | None
    threshold: float | None
    discarded_share: float | None


def bray_curtis(first: ArrayLike, second: ArrayLike, on: Literal["proportions", "counts"] = "proportions") -> float:
    """From 0 for equal communities to 1 for ones that share no class. On counts, it also measures sample size."""
    x, y = np.asarray(first, float), np.asarray(second, float)
    if on == "proportions":
        x, y = x / x.sum(), y / y.sum()
    return float(np.abs(x - y).sum() / (x + y).sum())


def pure_class_threshold(dissimilarity: float, law: ThresholdLaw, sample_size: int) -> float:
    """The paper's equation 5. Mistakes grow in step with the sample, and so does the count that must outweigh them."""
    scale = sample_size / law.sample_size if law.sample_size else 1
    return max(law.floor, law.a * math.exp(law.b * dissimilarity) * scale)


def measure_shift(counts: NDArray[np.int64], accepted: int, training: ArrayLike, law: ThresholdLaw) -> Shift:
    """`counts` is by most likely class, before the filters, which would bias the composition."""
    n = int(counts.sum())
    discarded_share = 1 - accepted / n if n else None
    if n < law.least_rois:
        return Shift(n, None, None, discarded_share)
    dissimilarity = bray_curtis(counts, training, law.bray_curtis_on)
    return Shift(n, dissimilarity, pure_class_threshold(dissimilarity, law, n), discarded_share)


def is_pure(accepted: int, living: bool, threshold: float | None) -> bool | None:
    """None for a class that is not living, and while the threshold is not yet known."""
    return accepted > threshold if living and threshold is not None else None


def pure_precision(accepted: NDArray[np.int64], right: NDArray[np.int64], threshold: float) -> float | None:
    """The mean precision of the classes above the threshold, or None if there are none."""
    pure = accepted > threshold
    return float(np.mean(right[pure] / accepted[pure])) if pure.any() else None


def observed_threshold(accepted: NDArray[np.int64], right: NDArray[np.int64]) -> int:
    """For validated counts, the lowest t from which on the classes above t have a mean precision over 90%."""
    for count in np.unique(accepted[accepted > 0])[::-1]:
        if (pure_precision(accepted, right, count - 1) or 0) <= PURE_PRECISION:
            return int(count)
    return 0
