import numpy as np
import pytest
from scipy.special import softmax

from plankwatch.classify.classes import ModelClass
from plankwatch.read.preprocess import Preprocessing
from plankwatch.science.filters import judge, quantise
from plankwatch_training.calibrate import calibrate, fit_temperature


def simulated_answers(count, seed):
    """Logits of a perfectly calibrated classifier of 12 classes, and true classes drawn to match."""
    rng = np.random.default_rng(seed)
    logits = rng.normal(0, 6, (count, 12))
    return logits, (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)


def test_temperature_undoes_overconfidence():
    logits, truth = simulated_answers(20_000, 0)
    assert fit_temperature(logits * 2.5, truth) == pytest.approx(2.5, rel=0.03)


def test_filters_keep_their_precision_on_new_images_and_the_threshold_grows_with_shift():
    logits, truth = simulated_answers(12_000, 0)
    classes = [ModelClass(name=name, label=name, living=True, filter=0, training_count=9) for name in "abcdefghijkl"]
    scores = quantise(softmax(logits, axis=1))
    card = calibrate(classes, Preprocessing(side_px=16), scores, truth, np.random.default_rng(0))

    logits, truth = simulated_answers(50_000, 1)
    verdicts = judge(quantise(softmax(logits, axis=1)), np.array([c.filter for c in card.classes]))
    assert np.mean(verdicts.class_index == truth) < 0.85
    assert np.mean((verdicts.class_index == truth)[verdicts.accepted]) == pytest.approx(0.95, abs=0.01)
    assert card.law.b > 0
    assert all(check.success_share > 0.85 for check in card.law_checks[2:])
