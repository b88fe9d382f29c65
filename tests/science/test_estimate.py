"""On simulated scores of a calibrated classifier."""

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import softmax

from plankwatch.science.estimate import correct, doubtful_share, fit_reference, reestimate_prior
from plankwatch.science.shift import bray_curtis

TRAINING = np.array([0.5, 0.3, 0.15, 0.05])


def answers(shares, n, seed=0, separation=2.5):
    rng = np.random.default_rng(seed)
    truth = rng.choice(4, n, p=shares)
    features = separation * np.eye(4)[truth] + rng.normal(size=(n, 4))
    return softmax(separation * features + np.log(TRAINING), axis=1), truth


def corrected(probabilities, usual_doubt=1):
    return correct(probabilities, np.arange(len(probabilities)) * 50, probabilities, TRAINING, usual_doubt).shares


@pytest.mark.filterwarnings("ignore")  # QuaPy warns as it is imported.
def test_em_finds_the_maximum_of_the_likelihood_as_scipy_and_quapy_do():
    probabilities, _ = answers([0.1, 0.2, 0.2, 0.5], 2000)
    ours = reestimate_prior(probabilities, TRAINING, iterations=500, prior_rois=0)
    best = minimize(lambda x: -np.log(probabilities @ (softmax(x) / TRAINING)).sum(), np.zeros(4))
    assert ours == pytest.approx(softmax(best.x), abs=1e-4)
    from quapy.method.aggregative import EMQ

    assert ours == pytest.approx(EMQ.EM(TRAINING, probabilities, epsilon=1e-9)[0], abs=1e-6)


def test_the_shares_that_the_scores_assume_are_found_from_images_in_other_shares():
    assert fit_reference(*answers([0.25] * 4, 50_000)) == pytest.approx(TRAINING, abs=0.015)


def test_the_estimate_is_much_nearer_a_changed_community_than_the_count():
    probabilities, truth = answers([0, 0.1, 0.1, 0.8], 5000)
    true, raw = (np.bincount(labels, minlength=4) for labels in (truth, probabilities.argmax(axis=1)))
    shares = corrected(probabilities)
    assert shares.sum(axis=1) == pytest.approx(1)
    assert bray_curtis(shares.sum(axis=0), true) < bray_curtis(raw, true) / 3


def test_a_confident_rare_animal_is_kept():
    probabilities, _ = answers([0, 0, 0, 1], 5000)
    probabilities[2500] = [0.99, 0, 0, 0.01]
    assert corrected(probabilities)[2500, 0] == pytest.approx(1)


def test_a_thin_layer_is_neither_thinned_nor_smeared():
    probabilities, _ = answers([0.6, 0.4, 0, 0], 6000)
    layer = slice(3000, 3100)
    probabilities[layer] = answers([0, 0, 0, 1], 100, seed=1)[0]
    found = corrected(probabilities)[:, 3]
    assert found[layer].sum() == pytest.approx(100, rel=0.2)
    assert found.sum() - found[layer].sum() < (probabilities.argmax(axis=1) == 3).sum() - 80


def test_with_far_more_doubt_than_in_calibration_it_stays_near_the_count():
    probabilities, _ = answers([0, 0, 0.5, 0.5], 5000, separation=1)
    raw = np.bincount(probabilities.argmax(axis=1), minlength=4)
    assert doubtful_share(probabilities) > 0.9
    moved = [bray_curtis(corrected(probabilities, usual).sum(axis=0), raw) for usual in (0.05, 1)]
    assert moved[0] == pytest.approx(moved[1] / 5, rel=0.05)
