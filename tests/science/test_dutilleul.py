import numpy as np
import pytest
from scipy import stats
from scipy.ndimage import gaussian_filter
from scipy.spatial.distance import cdist

from plankwatch.science.dutilleul import modified_t_test

PLACES = np.argwhere(np.ones((30, 20))).astype(float)


def fields(seed, smoothing, maps=600):
    noise = np.random.default_rng(seed).normal(size=(60, 50, maps))
    return gaussian_filter(noise, (smoothing, smoothing, 0))[15:45, 15:35].reshape(-1, maps)


def test_unrelated_patchy_maps_are_seldom_called_related_where_pearson_mostly_is():
    first, second = fields(0, 3), fields(1, 3)
    assert 0.02 < np.mean(modified_t_test(first, second, PLACES).p < 0.05) < 0.08
    assert np.mean(stats.pearsonr(first, second).pvalue < 0.05) > 0.5
    assert np.mean(modified_t_test(first, first + second / 2, PLACES).p < 0.05) > 0.95


def test_without_patches_it_is_pearsons_test():
    first, second = fields(0, 0, 20), fields(1, 0, 20)
    ours, pearson = modified_t_test(first, second, PLACES), stats.pearsonr(first, second)
    assert ours.r == pytest.approx(pearson.statistic)
    assert ours.p == pytest.approx(pearson.pvalue, abs=0.01)


def test_the_effective_size_is_that_of_the_matrix_formula():
    first, second = fields(0, 2, 1), fields(1, 2, 1)
    classes = np.ceil(13 * (distances := cdist(PLACES, PLACES)) / distances.max())
    centring, centred = np.eye(len(PLACES)) - 1 / len(PLACES), []
    for values in (first, second):
        products = np.outer(*[stats.zscore(values)] * 2)
        centred.append(centring @ sum((classes == c) * products[classes == c].mean() for c in range(14)))
    expected = 1 + np.trace(centred[0]) * np.trace(centred[1]) / np.trace(centred[0] @ centred[1])
    assert modified_t_test(first, second, PLACES).effective_size == pytest.approx([expected])


def test_a_flat_map_has_no_answer():
    assert np.isnan(modified_t_test(np.zeros((600, 1)), fields(0, 1, 1), PLACES).p).all()
