"""Corrects counts for a change in the community, by re-estimating the class prior (Saerens et al. 2002).

Probabilities are arrays of (ROIs, classes). The constants were chosen on days held out of ZooLake's training images.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from plankwatch.science.filters import SCORE_SCALE
from plankwatch.science.series import Floats, Times

DOUBTFUL_BELOW, SURE_FROM = 0.9, 0.99
MOST_IN_PRIOR = 2000  # ROIs. More are thinned evenly.
_ITERATIONS = 15
_NEIGHBOURHOOD_MS = 5000
_NEIGHBOURHOOD_STRENGTH = 20  # as how many ROIs the wider prior counts within a neighbourhood
_SHARPENING = 1.5  # Mistakes gather in a few ROIs, rather than spreading as the probabilities say.
_TOLERATED_DOUBT = 0.17  # over the share of doubtful ROIs in calibration
_LEAST_STRENGTH = 0.2
_USUAL_DOUBT = 0.05  # the same, before the intervals widen

Probabilities = NDArray[Any]


class Correction(NamedTuple):
    shares: Probabilities  # how much of each ROI counts for each class
    chances: Probabilities  # how likely each class is, at a pessimistic temperature


def probabilities_of(scores: NDArray[np.uint16]) -> Probabilities:
    """A stored 0 means only "too small to store"."""
    return scores.astype(np.float32) * np.float32(1 / SCORE_SCALE) + np.float32(1e-6)


def doubtful_share(probabilities: Probabilities) -> float:
    return float(np.mean(probabilities.max(axis=1) < DOUBTFUL_BELOW))


def reestimate_prior(
    probabilities: Probabilities, reference: Floats, iterations: int = _ITERATIONS, prior_rois: float = 1
) -> Floats:
    """The class shares that make these scores most likely, by EM. The scores assume the shares `reference`."""
    prior = reference
    for _ in range(iterations):
        weights = (prior / reference).astype(probabilities.dtype)
        expected = weights * ((1 / (probabilities @ weights)) @ probabilities)
        prior = (expected + prior_rois * reference) / (len(probabilities) + prior_rois)
    return prior


def fit_reference(probabilities: Probabilities, truth: NDArray[np.intp]) -> Floats:
    """The shares that a model's scores assume: those from which EM finds the true shares of labelled images."""
    counts = np.bincount(truth, minlength=probabilities.shape[1]) + 1.0
    weights = np.ones(len(counts))
    for _ in range(200):
        weights *= np.sqrt(counts / (_normalised(probabilities * weights).sum(axis=0) + weights))
    reference: Floats = counts / weights / np.sum(counts / weights)
    return reference


def correct(
    probabilities: Probabilities, at_ms: Times, context: Probabilities, reference: Floats, usual_doubt: float
) -> Correction:
    """For ROIs in order of time, given the `context` of ROIs before and among them."""
    prior, doubt = reestimate_prior(context, reference), doubtful_share(context)
    likelihoods = probabilities / reference.astype(np.float32)
    shares = _normalised(likelihoods * prior.astype(np.float32))
    # Half of each ROI's prior comes from its neighbours, so that a thin layer is not judged by the water around it.
    _, starts, cell, sizes = np.unique(at_ms // _NEIGHBOURHOOD_MS, True, True, True)
    for _ in range(2):
        others = np.add.reduceat(shares, starts)[cell] - shares
        nearby = (others + _NEIGHBOURHOOD_STRENGTH * prior) / (sizes - 1 + _NEIGHBOURHOOD_STRENGTH)[cell, None]
        shares = _normalised(likelihoods * np.maximum(prior + nearby, 0).astype(np.float32))

    # EM takes the pictures to be like those of calibration. Many doubtful ROIs say that they are not.
    strength = np.clip(2 - doubt / (usual_doubt + _TOLERATED_DOUBT), _LEAST_STRENGTH, 1)
    # And no prior may overrule a confident answer, or a single rare animal would vanish.
    strength = strength * np.clip((SURE_FROM - probabilities.max(axis=1)) / (SURE_FROM - DOUBTFUL_BELOW), 0, 1)
    shares = _normalised(shares**_SHARPENING) * strength[:, None]
    shares[np.arange(len(shares)), probabilities.argmax(axis=1)] += 1 - strength

    temperature = float(np.clip(np.sqrt(doubt / (usual_doubt + _USUAL_DOUBT)), 1, 2))
    return Correction(shares, _normalised(np.maximum(probabilities - 2e-6, 0) ** (1 / temperature)))


def _normalised(weights: Probabilities) -> Probabilities:
    normalised: Probabilities = weights / np.maximum(weights.sum(axis=1, keepdims=True), 1e-30)
    return normalised
