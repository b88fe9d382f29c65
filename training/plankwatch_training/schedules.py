"""The arithmetic of training: learning rates, class weights and the order of the images."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

_WARM_UP = 0.05
_PATIENCE, _FACTOR, _LEAST_GAIN = 2, 0.6, 1e-4


def cosine_rate(progress: float) -> float:
    """The share of the full learning rate, as `progress` goes from 0 to 1."""
    if progress < _WARM_UP:
        return progress / _WARM_UP
    return (1 + math.cos(math.pi * (progress - _WARM_UP) / (1 - _WARM_UP))) / 2


def plateau_rate(validation_losses: Sequence[float]) -> float:
    """The share of the first learning rate: Keras's ReduceLROnPlateau with the settings of Plonus et al. 2021."""
    rate, best, waited = 1.0, math.inf, 0
    for loss in validation_losses:
        if loss < best - _LEAST_GAIN:
            best, waited = loss, 0
        elif (waited := waited + 1) == _PATIENCE:
            rate, waited = rate * _FACTOR, 0
    return rate


def class_weights(counts: NDArray[np.intp]) -> NDArray[np.float32]:
    """CW = ln(N_max / N) (Plonus et al. 2021, eq. 1). The largest class has 1, so no smaller one gets less."""
    weights: NDArray[np.float32] = np.maximum(1, np.log(counts.max() / np.maximum(counts, 1))).astype(np.float32)
    return weights


def draw_batches(chances: NDArray[np.floating], batches: int, size: int, rng: np.random.Generator) -> NDArray[np.intp]:
    """Indices as (batches, size). Systematic sampling shows each as near its expected number of times as can be."""
    places = (np.arange(batches * size) + rng.random()) / (batches * size)
    order = rng.permutation(len(chances))
    chosen = order[np.searchsorted(np.cumsum(chances[order])[:-1], places * chances.sum())]
    return rng.permutation(chosen).reshape(batches, size)
