import math

import numpy as np
import pytest

from plankwatch.science import shift
from plankwatch.science.shift import PAPER_LAW, ThresholdLaw

# The true class counts in Table 2 of Plonus et al. 2021, in the paper's order of classes.
# fmt: off
TRAINING = [208, 241, 545, 837, 473, 1187, 2258, 6984, 100, 416, 230, 376, 394,
            739, 834, 224, 142, 14713, 802, 587, 264, 68311, 509, 249, 2103, 274]
FS446 = [0, 0, 28, 270, 79, 101, 151, 3190, 0, 5, 15, 22, 76,
         144, 348, 0, 0, 9861, 363, 0, 2034, 37675, 208, 0, 705, 27]
FS466 = [5, 0, 147, 204, 11, 1313, 627, 346, 0, 0, 7, 43, 144, 1, 20, 0, 56, 212, 16, 0, 814, 3578, 176, 34, 37, 7]
FS534 = [11, 0, 198, 899, 8, 1014, 2219, 16, 0, 0, 1, 87, 24, 7, 3696, 0, 19, 1343, 22, 0, 22, 20519, 758, 47, 913, 25]
# fmt: on


@pytest.mark.parametrize(
    ("field_set", "on_counts", "on_proportions"), [(FS446, 0.328, 0.096), (FS466, 0.873, 0.391), (FS534, 0.578, 0.225)]
)
def test_bray_curtis_of_the_papers_field_sets(field_set, on_counts, on_proportions):
    assert round(shift.bray_curtis(TRAINING, field_set, "counts"), 3) == on_counts
    assert round(shift.bray_curtis(TRAINING, field_set, "proportions"), 3) == on_proportions


def test_only_counts_mistake_a_small_sample_for_a_shift():
    window = np.array(TRAINING) / 104
    assert shift.bray_curtis(TRAINING, window) == pytest.approx(0)
    assert shift.bray_curtis(TRAINING, window, "counts") > 0.98


def test_the_papers_law_is_not_scaled():
    assert shift.pure_class_threshold(0.69, PAPER_LAW, 31_848) == pytest.approx(23.30, abs=0.01)


def test_a_fitted_law_scales_with_the_sample_down_to_its_floor():
    law = ThresholdLaw(a=4, b=2, sample_size=5000, floor=5)
    thresholds = [shift.pure_class_threshold(0.5, law, n) for n in (200, 5000, 50_000)]
    assert thresholds == pytest.approx([5, 4 * math.e, 40 * math.e])


def test_too_few_rois_are_not_yet_known():
    assert shift.measure_shift(np.array([199, 0]), 0, [1, 1], PAPER_LAW) == (199, None, None, 1)
    assert shift.measure_shift(np.array([0, 0]), 0, [1, 1], PAPER_LAW) == (0, None, None, None)
    assert shift.measure_shift(np.array([200, 0]), 150, [1, 1], ThresholdLaw(a=2, b=2)) == (200, 0.5, 2 * math.e, 0.25)


def test_a_pure_class_is_living_and_exceeds_the_threshold():
    cases = [(6, True, 5), (5, True, 5), (6, False, 5), (6, True, None)]
    assert [shift.is_pure(*case) for case in cases] == [True, False, None, None]


def test_the_observed_threshold_shuts_out_the_class_that_spoils_the_mean():
    accepted = np.array([500, 100, 20, 3, 0])
    assert shift.observed_threshold(accepted, np.array([495, 95, 10, 3, 0])) == 20
    assert shift.observed_threshold(accepted, accepted) == 0
