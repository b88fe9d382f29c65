"""Groups ROIs that look alike, for an instrument that has no model yet."""

import warnings

import numpy as np
from numpy.typing import NDArray
from scipy.cluster.vq import kmeans2

from plankwatch.science.filters import SCORE_SCALE

_COMPONENTS = 8


def group_alike(scores: NDArray[np.uint16], looks: NDArray[np.int64], groups: int) -> list[NDArray[np.intp]]:
    """The rows of each group, most typical first, and the largest group first.

    Even a model of another instrument gives like scores to like shapes. Size, shape, light and sharpness join them.
    """
    logs = np.log(scores + SCORE_SCALE * 1e-4)
    left, strengths, _ = np.linalg.svd(logs - logs.mean(axis=0), full_matrices=False)
    answers = (left * strengths)[:, :_COMPONENTS]
    sides = np.log(looks[:, 2:])
    plain = np.column_stack([looks[:, :2], sides.sum(axis=1), np.ptp(sides, axis=1)])
    plain = (plain - plain.mean(axis=0)) / plain.std(axis=0).clip(min=1e-9)
    features = np.hstack([answers / max(np.linalg.norm(answers.std(axis=0)), 1e-9), plain / 2]).round(6)
    with warnings.catch_warnings(action="ignore"):  # about empty groups
        centres, group = kmeans2(features, min(groups, len(np.unique(features, axis=0))), 20, minit="++", rng=0)
    typical_first = np.argsort(np.linalg.norm(features - centres[group], axis=1), kind="stable")
    return sorted((typical_first[group[typical_first] == number] for number in np.unique(group)), key=len, reverse=True)
