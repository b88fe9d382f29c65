"""Accuracy of model files on labelled images, with intervals from a bootstrap over days, and against the first model.

Usage: python bench/accuracy.py IMAGES MODEL...
"""

import sys
from pathlib import Path

import numpy as np

from plankwatch.classify.images import classify_images
from plankwatch.classify.model import Model
from plankwatch.read.labelled import open_labelled
from plankwatch.science.quality import measure_quality


def by_days(values, days):
    """The mean with its 95% interval. Every model gets the same resampled days."""
    sums, sizes = np.bincount(days, values), np.bincount(days)
    drawn = np.random.default_rng(0).integers(len(sizes), size=(10_000, len(sizes)))
    low, high = np.quantile(sums[drawn].sum(axis=1) / sizes[drawn].sum(axis=1), (0.025, 0.975))
    return f"{np.mean(values):.1%} ({low:.1%} to {high:.1%})"


def main(source, models):
    first = None
    with open_labelled(source, print) as images:
        days = np.unique([image.day for image in images], return_inverse=True)[1]
        for name in models:
            found = list(classify_images([image.path for image in images], Model(name), sys.exit))
            labels, indices = np.unique([i.label for i in images] + [p.label for p in found], return_inverse=True)
            truth, predicted = indices.reshape(2, -1)
            quality = measure_quality(labels.tolist(), truth, predicted, np.array([p.accepted for p in found]))
            right = (truth == predicted).astype(float)
            first = right if first is None else first
            print(
                f"{name}: {quality.accuracy:.2%} of {len(right):,}",
                "Wilson's {:.1%} to {:.1%}".format(*quality.accuracy_interval),
                f"over {days.max() + 1} days {by_days(right, days)}",
                f"against the first {by_days(right - first, days)}",
                f"macro F1 {quality.macro_f1:.3f}",
                f"discarded {quality.discarded_share:.1%}, filtered precision {quality.filtered_precision or 0:.1%}",
                sep="\n  ",
            )


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    main(Path(sys.argv[1]), sys.argv[2:])
