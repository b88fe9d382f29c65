"""What an analyst finds in the file: filters, counts, shift and purity."""

import math
from datetime import timedelta

import pytest

from rig import COPEPOD, DIATOM, DOUBTFUL_COPEPOD, MOMENT, SNOW, put_roi, write_model

COMMUNITY = "SELECT label, count, accepted, pure FROM community ORDER BY ALL"
SHIFT = "SELECT strftime(window_end, '%M'), n, bray_curtis, threshold, discarded_share FROM shift ORDER BY ALL"
LIKE_TRAINING = [COPEPOD] * 10 + [DIATOM] * 5 + [SNOW] * 5


def put_minute(ship, minute, colours):
    for index, colour in enumerate(colours):
        put_roi(ship.tow, MOMENT + timedelta(minutes=minute), colour, index)


def test_the_views_have_their_public_columns(ship):
    counts = "tow, label, count, accepted, estimate, estimate_low, estimate_high, pure"
    binned = f"{counts}, bin_start, volume_m3, per_m3, per_m3_low, per_m3_high"
    expected = {
        "rois": ("path, tow, captured_at, label, probability, accepted, depth_m, latitude, longitude", 1),
        "rejects": ("path, reason", 0),
        "community": (counts, 3),
        "abundance": (binned, 3),
        "profile": (f"{binned}, leg, depth_m, latitude, longitude", 0),
        "shift": ("tow, window_end, n, bray_curtis, threshold, discarded_share", 1),
    }
    put_roi(ship.tow)
    ship.run_once()
    for view, (columns, length) in expected.items():
        assert len(ship.rows(f"SELECT {columns} FROM {view}")) == length


def test_every_score_is_kept_and_the_filter_is_applied(ship):
    put_roi(ship.tow, colour=DOUBTFUL_COPEPOD)
    ship.run_once()
    first = 1 / (1 + math.exp(-1) + math.exp(-10))
    assert ship.rows("SELECT label, probability, accepted FROM rois") == [
        ("copepod", pytest.approx(first, 1e-4), False)
    ]
    scores = dict(ship.rows("SELECT model_class, probability FROM scores"))
    assert scores == pytest.approx({"copepod": first, "diatom": first / math.e, "snow": 0}, abs=1e-4)


def test_purity_is_not_yet_known_with_too_few_rois(ship):
    put_minute(ship, 0, [COPEPOD] * 19)
    ship.run_once()
    assert ship.rows(COMMUNITY) == [("copepod", 19, 19, None), ("diatom", 0, 0, None), ("snow", 0, 0, None)]
    assert ship.rows(SHIFT) == [("31", 19, None, None, 0)]


def test_living_classes_above_the_threshold_are_pure(ship):
    put_minute(ship, 0, [COPEPOD] * 12 + [DOUBTFUL_COPEPOD] * 4 + [DIATOM] * 2 + [SNOW] * 2)
    ship.run_once()
    assert ship.rows(COMMUNITY) == [("copepod", 16, 12, True), ("diatom", 2, 2, False), ("snow", 2, 2, None)]
    [whole] = ship.rows("SELECT bray_curtis, threshold, discarded_share FROM tows")
    assert whole == pytest.approx((0.3, 2 * math.exp(3 * 0.3), 0.2))


@pytest.mark.parametrize("arrivals", [[(0, 1, 2, 9)], [(9,), (2,), (0,), (1,)]], ids=["together", "late and apart"])
def test_the_window_slides_over_a_front_in_capture_time(ship, arrivals):
    for minutes in arrivals:
        for minute in minutes:
            put_minute(ship, minute, LIKE_TRAINING if minute == 0 else [DIATOM] * 20)
        ship.run_once(shift={"window_s": 120})
    found = [(end, n, bray_curtis) for end, n, bray_curtis, _, _ in ship.rows(SHIFT)]
    assert found == [("31", 20, 0), ("32", 40, 0.375), ("33", 40, 0.75), ("40", 20, 0.75)]
    assert ship.rows("SELECT n, bray_curtis, stale FROM tows") == [(80, 0.5625, False)]


def test_without_frames_a_class_that_is_absent_from_a_minute_is_a_zero(ship):
    put_minute(ship, 0, [COPEPOD])
    put_minute(ship, 5, [SNOW, SNOW])
    ship.run_once()
    found = ship.rows("SELECT minute(bin_start), list(count ORDER BY label) FROM abundance GROUP BY 1 ORDER BY 1")
    assert found == [(30, [1, 0, 0]), (35, [0, 0, 2])]


def test_new_groups_apply_to_stored_rois_and_to_the_shift(ship):
    put_minute(ship, 0, [DIATOM] * 15 + [SNOW] * 5)
    ship.run_once()
    assert ship.rows("SELECT bray_curtis FROM shift") == [(0.5,)]
    ship.run_once(classes={"groups": {"alive": ["copepod", "diatom"]}})
    assert ship.rows(COMMUNITY) == [("alive", 15, 15, True), ("snow", 5, 5, None)]
    assert ship.rows("SELECT bray_curtis FROM shift") == [(0,)]
    assert ship.rows("SELECT DISTINCT model_class FROM rois WHERE label = 'alive'") == [("diatom",)]


def test_the_papers_law_works_on_counts(ship):
    for minute in range(3):
        put_minute(ship, minute, LIKE_TRAINING * 5)
    ship.run_once(shift={"law": "paper"})
    assert ship.rows("SELECT bray_curtis, threshold FROM tows") == [(0.5, pytest.approx(0.64 * math.exp(5.21 / 2)))]


def test_a_models_notice_is_in_every_view_of_its_results(ship, tmp_path):
    put_roi(ship.tow)
    ship.run_once(model=write_model(tmp_path / "marked.onnx", notice="Not a VPR model."))
    for view in ("rois", "scores", "tows", "community", "abundance", "shift"):
        assert ship.rows(f"SELECT DISTINCT notice FROM {view}") == [("Not a VPR model.",)]
