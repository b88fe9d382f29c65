"""How well predictions match known labels."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel


class ClassQuality(BaseModel, frozen=True):
    """A share is None where there is nothing to divide by."""

    label: str
    support: int
    precision: float | None
    recall: float | None
    f1: float | None
    filtered_precision: float | None
    filtered_recall: float | None


class Quality(BaseModel, frozen=True):
    images: int
    accuracy: float
    accuracy_interval: tuple[float, float]  # Wilson's, 95%
    macro_f1: float  # over the classes that truly occur
    filtered_precision: float | None  # the mean over the classes with accepted images
    discarded_share: float
    classes: list[ClassQuality]


def measure_quality(
    labels: Sequence[str], truth: NDArray[np.intp], predicted: NDArray[np.intp], accepted: NDArray[np.bool_]
) -> Quality:
    """`truth` and `predicted` hold indices into `labels`."""
    right = truth == predicted
    classes = []
    for index, label in enumerate(labels):
        support, called = int(np.sum(truth == index)), predicted == index
        hits, kept_hits = np.sum(called & right), np.sum(called & right & accepted)
        classes.append(
            ClassQuality(
                label=label,
                support=support,
                precision=_share(hits, called.sum()),
                recall=_share(hits, support),
                f1=_share(2 * hits, support + called.sum()),
                filtered_precision=_share(kept_hits, np.sum(called & accepted)),
                filtered_recall=_share(kept_hits, support),
            )
        )
    precisions = [c.filtered_precision for c in classes if c.filtered_precision is not None]
    return Quality(
        images=len(truth),
        accuracy=float(right.mean()),
        accuracy_interval=wilson_interval(int(right.sum()), len(right)),
        macro_f1=float(np.mean([c.f1 or 0 for c in classes if c.support])),
        filtered_precision=_share(sum(precisions), len(precisions)),
        discarded_share=float(1 - accepted.mean()),
        classes=classes,
    )


def _share(part: float | np.integer, whole: float | np.integer) -> float | None:
    return float(part / whole) if whole else None


def wilson_interval(successes: int, trials: int, z: float = 1.959964) -> tuple[float, float]:
    centre = successes + z**2 / 2
    half = z * (successes * (trials - successes) / trials + z**2 / 4) ** 0.5
    return (centre - half) / (trials + z**2), (centre + half) / (trials + z**2)
