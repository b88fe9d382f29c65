import numpy as np

from plankwatch.science.legs import split_into_legs

SECONDS = np.arange(0, 600, 0.2)
AT_MS = (SECONDS * 1000).astype(np.int64)


def test_heave_and_spikes_make_no_legs():
    depth_m = 10 + 0.5 * (100 - np.abs(SECONDS % 200 - 100)) + 1.5 * np.sin(SECONDS)
    depth_m[700] = 900
    leg, direction = split_into_legs(AT_MS, depth_m, 5)
    starts = np.flatnonzero(np.diff(leg, prepend=0))
    assert direction[starts].tolist() == [1, -1] * 3
    np.testing.assert_allclose(SECONDS[starts], np.arange(0, 600, 100), atol=5)


def test_level_flight_is_one_leg_until_a_long_pause_and_unknown_depth_is_none():
    depth_m = np.where((SECONDS > 100) & (SECONDS < 500), np.nan, 20 + np.sin(SECONDS))
    leg, direction = split_into_legs(AT_MS, depth_m, 5)
    np.testing.assert_equal(leg[[0, 400, 1500, -1]], [1, 1, np.nan, 2])
    assert set(direction[np.isfinite(depth_m)]) == {0}
