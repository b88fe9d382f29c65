import numpy as np
import pytest

from plankwatch.science.quality import measure_quality


def test_figures_match_a_worked_example():
    truth, predicted = np.array([0, 0, 0, 1, 1]), np.array([0, 0, 1, 1, 2])
    quality = measure_quality("abc", truth, predicted, np.array([True, False, False, True, True]))
    assert (quality.accuracy, quality.discarded_share) == (0.6, 0.4)
    assert quality.accuracy_interval == pytest.approx((0.2307, 0.8824), abs=1e-4)
    assert quality.macro_f1 == pytest.approx((0.8 + 0.5) / 2)
    assert quality.filtered_precision == pytest.approx(2 / 3)
    assert [(c.precision, c.recall) for c in quality.classes] == [(1, 2 / 3), (0.5, 0.5), (0, None)]
