"""On a set small enough to work out by hand."""

import numpy as np
import pytest
from scipy.stats import binomtest

from plankwatch.science.filters import choose_filter, filter_curves, quantise
from plankwatch.science.tradeoffs import Outcomes, among_top, bootstrap_thresholds, candidates, purity, threshold_of

LIVING = [True, True, True, False]
#        true, predicted, accepted, how many
IMAGES = [(0, 0, 1, 90), (0, 0, 0, 10), (3, 0, 0, 20), (1, 1, 1, 4), (3, 1, 1, 4), (3, 2, 1, 2), (3, 3, 1, 70)]
TRUTH, PREDICTED, ACCEPTED = np.repeat(np.array(IMAGES)[:, :3], [row[3] for row in IMAGES], axis=0).T
OUTCOMES = Outcomes(TRUTH, PREDICTED, ACCEPTED > 0)


def test_table_3_and_the_bootstraps():
    before, after = purity(OUTCOMES, LIVING)
    assert threshold_of(OUTCOMES, LIVING) == 8
    assert before == pytest.approx((False, 2, 1, 1, 0, 8, 200 / 220, 100 / 120, 1, 0))
    assert after == pytest.approx((True, 2, 1, 1, 0, 8, 180 / 190, 1, 0.9, 30 / 128))
    thresholds = bootstrap_thresholds(OUTCOMES, LIVING, np.random.default_rng(0))
    assert (len(thresholds), np.median(thresholds), max(thresholds)) == (100, 6, 8)


def test_table_5_counts_a_group_once_and_no_score_of_zero():
    scores = quantise(np.array([[0.5, 0.3, 0.15, 0.05], [0.1, 0.2, 0.3, 0.4], [0, 0, 0, 1]]))
    among = among_top(scores, np.array([0, 0, 1, 2]), 2)
    assert among.tolist() == [[True, False, False], [False, True, True], [False, False, True]]
    rows = candidates(among, np.array([1, 2, 0]), "abc")
    assert rows[1:] == [("b", 1, 0, 0, 1, 1 / 3, None), ("c", 1, 1, 1, 2, 2 / 3, 1)]


def test_filter_sets_and_their_marks():
    top = np.array([0.55] * 6 + [0.7] * 12 + [0.9] * 40)
    right = np.array([0] * 5 + [1] + [0] * 4 + [1] * 8 + [0] + [1] * 39, bool)
    first, second = filter_curves(quantise(np.column_stack([top, 1 - top])), (~right).astype(int), right)
    chosen = {name: choose_filter(first, name) for name in ("none", "P90", "P95", "P99", "F1")}
    assert {name: (round(c.filter, 2), c.support, c.mark) for name, c in chosen.items()} == {
        "none": (0, 58, ""),
        "P90": (0.55, 52, ""),
        "P95": (0.7, 40, ""),
        "P99": (0.99, 0, "not reached"),
        "F1": (0.55, 52, ""),
    }
    assert chosen["P95"].precision_low == pytest.approx(binomtest(39, 40).proportion_ci(method="wilson").low)
    assert choose_filter(second, "P95").mark == "too few"
