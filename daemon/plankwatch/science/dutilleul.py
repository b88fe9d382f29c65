"""Dutilleul's (1993) modified t-test of the correlation between two maps, with distance classes as in SpatialPack."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import stats
from scipy.spatial.distance import cdist

from plankwatch.science.series import Floats

_DISTANCE_CLASSES = 13
_ROWS = 500  # of the distance matrix at a time


class Correlation(NamedTuple):
    """One value for each pair of maps. NaN where a map is flat, or there are too few places to tell."""

    r: Floats
    effective_size: Floats
    p: Floats


def modified_t_test(first: Floats, second: Floats, places: Floats) -> Correlation:
    """`first` and `second` are (places, maps), and `places` is (places, 2).

    Neighbouring places are alike, so they count as fewer. Moran's I in each distance class says how many fewer.
    """
    n, maps = first.shape
    with np.errstate(divide="ignore", invalid="ignore"):
        both = np.hstack([first, second])
        both = (both - both.mean(axis=0)) / both.std(axis=0)
        neighbours = np.zeros((n, _DISTANCE_CLASSES))
        products = np.zeros((_DISTANCE_CLASSES, 2 * maps))
        for rows, classes in _distance_classes(places):
            for number in range(_DISTANCE_CLASSES):
                pairs = (classes == number).astype(float)
                neighbours[rows, number] = pairs.sum(axis=1)
                products[number] += (both[rows] * (pairs @ both)).sum(axis=0)
        pairs = neighbours.sum(axis=0)
        x, y = np.hsplit(products / np.maximum(pairs, 1)[:, None], 2)

        # The traces of B·Rx, B·Ry and B·Rx·B·Ry, where R is a map's autocorrelation and B centres it.
        rows_x, rows_y = 1 + neighbours @ x, 1 + neighbours @ y
        sum_x, sum_y = rows_x.sum(axis=0), rows_y.sum(axis=0)
        joint = n + pairs @ (x * y) - 2 * (rows_x * rows_y).sum(axis=0) / n + sum_x * sum_y / n**2
        size = 1 + (n - sum_x / n) * (n - sum_y / n) / joint
        r = (both[:, :maps] * both[:, maps:]).mean(axis=0).clip(-1, 1)
        return Correlation(r, size, stats.f.sf((size - 2) * r**2 / (1 - r**2), 1, size - 2))


def _distance_classes(places: Floats) -> Iterator[tuple[slice, NDArray[np.intp]]]:
    """Equal classes up to the longest distance. A place is in no class with itself."""
    parts = [slice(start, start + _ROWS) for start in range(0, len(places), _ROWS)]
    longest = max(cdist(places[rows], places).max() for rows in parts) or 1
    for rows in parts:
        yield rows, np.ceil(cdist(places[rows], places) / longest * _DISTANCE_CLASSES).astype(np.intp) - 1
