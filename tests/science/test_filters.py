import numpy as np
import pytest

from plankwatch.science.filters import fit_filters, judge, quantise


def called_first(*probabilities):
    return quantise(np.array([[p, 1 - p] for p in probabilities]))


def test_each_class_has_its_own_filter():
    verdicts = judge(called_first(0.95, 0.8, 0.2, 0.4), np.array([0.9, 0.7]))
    assert verdicts.class_index.tolist() == [0, 0, 1, 1]
    assert verdicts.probability == pytest.approx([0.95, 0.8, 0.8, 0.6], abs=1e-5)
    assert verdicts.accepted.tolist() == [True, False, True, False]


def test_a_filter_is_the_lowest_that_reaches_the_precision():
    scores = called_first(0.55, 0.6, 0.7, 0.8, *[0.9] * 18)
    correct = np.array([False, False, True, False, *[True] * 18])
    accepted = judge(scores, fit_filters(scores, correct, 0.95)).accepted
    assert accepted.tolist() == [False, False, *[True] * 20]  # 19 of 20


def test_a_class_that_never_reaches_it_accepts_none_of_its_mistakes():
    scores = called_first(0.7, 0.99, 1.0)
    filters = fit_filters(scores, np.array([True, False, False]), 0.95)
    assert not judge(scores, filters).accepted.any()
    assert filters[1] == 0.95  # never predicted
