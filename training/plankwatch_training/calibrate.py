"""From a network's answers on validation images to temperature, filters and threshold law."""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax

from plankwatch.classify.card import Calibration, ModelCard
from plankwatch.classify.classes import Labels, ModelClass
from plankwatch.read.preprocess import Batch, Preprocessing
from plankwatch.science.estimate import doubtful_share, fit_reference, probabilities_of
from plankwatch.science.filters import filter_curves, fit_filters, judge
from plankwatch.science.looks import measure_looks, usual_looks
from plankwatch.science.quality import measure_quality
from plankwatch.science.tradeoffs import Outcomes
from plankwatch_training.threshold_law import check_law, fit_law

FILTER_PRECISION = 0.95
_FOLDS = 5


def fit_temperature(logits: NDArray[np.float32], truth: NDArray[np.intp]) -> float:
    """The divisor of the logits that makes the true classes most likely (Guo et al. 2017)."""

    def loss(temperature: float) -> float:
        return float(-log_softmax(logits / temperature, axis=1)[np.arange(len(truth)), truth].mean())

    # The lower bound keeps a small validation set without mistakes from making every answer certain.
    return float(minimize_scalar(loss, bounds=(0.5, 10), method="bounded").x)


def calibrate(
    classes: Sequence[ModelClass],
    how: Preprocessing,
    scores: NDArray[np.uint16],
    true_class: NDArray[np.intp],
    rng: np.random.Generator,
    images: Iterable[Batch] = (),
) -> ModelCard:
    """A card with P95 filters, a fitted law, and the quality of both on images that did not set them."""
    labels = Labels(classes)
    truth, predicted = labels.of_class[true_class], labels.of_class[scores.argmax(axis=1)]
    correct = truth == predicted
    filters = fit_filters(scores, correct, FILTER_PRECISION)

    # Filters flatter the images that set them, so each image is judged by filters fitted without it.
    accepted = np.zeros(len(truth), bool)
    folds = rng.permutation(len(truth)) % _FOLDS
    for held_out in (folds == fold for fold in range(_FOLDS)):
        others = fit_filters(scores[~held_out], correct[~held_out], FILTER_PRECISION)
        accepted[held_out] = judge(scores[held_out], others).accepted
    outcomes = Outcomes(truth, predicted, accepted)

    most_likely, probabilities = scores.argmax(axis=1), probabilities_of(scores)
    called, discarded = (np.bincount(most_likely, weights, len(classes)) for weights in (None, ~accepted))
    looks = [measure_looks(*batch) for batch in images]
    calibration = Calibration(
        reference=fit_reference(probabilities, true_class).tolist(),
        doubtful_share=doubtful_share(probabilities),
        # A class with few images goes partly by the others.
        discard_rates=((discarded + 5 * np.mean(~accepted)) / (called + 5)).round(4).tolist(),
        curves=filter_curves(scores, true_class, correct),
        looks=usual_looks(np.concatenate(looks), most_likely, len(classes)) if looks else None,
    )
    return ModelCard(
        calibration=calibration,
        classes=[c.model_copy(update={"filter": float(value)}) for c, value in zip(classes, filters, strict=True)],
        preprocessing=how,
        law=fit_law(outcomes, labels, rng),
        law_checks=check_law(outcomes, labels, rng),
        validation=measure_quality(labels.names, *outcomes),
    )
