"""Corrections and reclassifying, after the cruise."""

import shutil
from datetime import timedelta

import pytest

from plankwatch.classify.classes import ModelClass
from plankwatch.classify.model import Model
from plankwatch.config import Config
from plankwatch.errors import PlankwatchError
from plankwatch.run import reclassify as reclassifying
from plankwatch.run.amend import Wishes, amend
from plankwatch.run.reclassify import reclassify
from rig import at, plankwatch, put_track, write_model

VIEWS = ("rois", "community", "profile", "shift", "readings", "sizes")
FIRST = """SELECT min(captured_at)::VARCHAR, round(arg_min(latitude, captured_at), 4), count(depth_m)
           FROM rois WHERE tow = 'vpr1'"""


def views(ship):
    tables = [ship.rows(f"FROM {view} ORDER BY ALL") for view in VIEWS]
    return [[[round(v, 6) if isinstance(v, float) else v for v in row] for row in table] for table in tables]


def correct(ship, wishes=None, **settings):
    return amend(Config.model_validate({"db": ship.db} | settings), Wishes(**wishes or {})).correction


def test_each_correction_takes_effect_outlasts_a_run_and_can_be_undone(cruise, tmp_path):
    before, track = (
        views(cruise),
        put_track(tmp_path / "better.log", range(200), lambda second: (10 + second / 30_000, 7)),
    )
    volume = "SELECT round(volume_m3, 6) FROM tows WHERE tow = 'vpr1'"
    cases = [
        ({}, {"clock_offset_s": 100.0}, FIRST, [("2021-06-10 12:31:40", 54.0036, 120)]),
        ({}, {"clock_offset_s": -46_800.0}, FIRST, [("2021-06-09 23:30:00", None, 120)]),
        ({"year": 2020}, {}, FIRST, [("2020-06-09 12:30:00", None, 120)]),
        ({}, {"navigation": [track]}, FIRST, [("2021-06-10 12:30:00", 10, 120)]),
        (
            {"tows": ["vpr1"]},
            {"frame_volume_ml": 50.0},
            "SELECT frame_volume_ml FROM tows ORDER BY ALL",
            [(50,), (100,)],
        ),
        ({}, {"excluded": ["2021-06-10T12:30/2021-06-10T12:30:30"]}, volume, [(0.09,)]),
        ({}, {"filters": "none"}, "SELECT sum(accepted) FROM profile", [(240,)]),
        (
            {"groups": {"life": ["copepod", "diatom"]}},
            {},
            "SELECT label, sum(count) FROM profile GROUP BY 1 ORDER BY 1",
            [("life", 200), ("snow", 40)],
        ),
    ]
    for wishes, settings, query, expected in cases:
        number = correct(cruise, wishes, **settings)
        assert cruise.rows(query) == expected
        cruise.run_once()
        assert cruise.rows(query) == expected
        correct(cruise, {"undo": number})
        assert views(cruise) == before
    assert cruise.rows("SELECT count(DISTINCT number), bool_and(undone_at IS NOT NULL) FROM corrections") == [(8, True)]


def test_a_refused_correction_changes_nothing_and_an_overtaken_one_is_not_undone(cruise):
    before = views(cruise)
    with pytest.raises(PlankwatchError, match="Did you mean 'diatom'"):
        correct(cruise, {"groups": {"life": ["copepod", "diatomm"]}}, frame_volume_ml=50.0)
    assert views(cruise) == before
    assert "--undo 1" in plankwatch("correct", "--db", cruise.db, "--frame-volume-ml", 50).stdout
    correct(cruise, frame_volume_ml=60.0)
    with pytest.raises(PlankwatchError, match="changed since"):
        correct(cruise, {"undo": 1})
    assert "not a period" in plankwatch("correct", "--db", cruise.db, "--exclude", "12:30", expect=1).stderr


def test_reclassifying_keeps_both_results_resumes_and_never_mixes(cruise, tmp_path, monkeypatch):
    before, moved = views(cruise), shutil.copytree(cruise.rois, tmp_path / "ashore", copy_function=shutil.copy)
    shutil.rmtree(cruise.rois)
    classes = [
        ModelClass(name=name, label=name, living=True, filter=0.5, training_count=9)
        for name in ("red", "diatom", "blue")
    ]
    new = write_model(tmp_path / "new.onnx", classes=classes)
    assert "--rois" in plankwatch("reclassify", "--db", cruise.db, "--model", new, expect=1).stderr

    calls, score_images = [], reclassifying.score_images

    def interrupt_the_third(*arguments):
        calls.append(1)
        if len(calls) == 3:
            raise KeyboardInterrupt
        return score_images(*arguments)

    monkeypatch.setattr(reclassifying, "_COMMIT_EVERY", 50)
    monkeypatch.setattr(reclassifying, "score_images", interrupt_the_third)
    with pytest.raises(KeyboardInterrupt):
        reclassify(cruise.db, Model(new, "cpu"), moved, "vpr1", print)
    assert views(cruise) == before
    assert reclassify(cruise.db, Model(new, "cpu"), moved, "vpr1", print) == [("vpr1", 20, 0)]
    found = cruise.rows("SELECT tow = 'vpr1', label, sum(count) FROM profile GROUP BY ALL ORDER BY ALL")
    assert found == [
        (False, "copepod", 80),
        (False, "diatom", 20),
        (False, "snow", 20),
        (True, "blue", 20),
        (True, "diatom", 20),
        (True, "red", 80),
    ]

    table = plankwatch("reclassify", "--db", cruise.db, "--model", new, "--rois", moved).stdout
    compared = {tuple(line.split()[1:5]) for line in table.splitlines() if line.startswith("vpr1")}
    assert {("copepod", "0", "80", "0"), ("diatom", "20", "20", "20"), ("red", "80", "0", "0")} <= compared
    assert cruise.rows("SELECT (SELECT count(*) FROM rois), (SELECT count(*) FROM earlier_rois)") == [(240, 240)]

    shutil.rmtree(moved)
    reclassify(cruise.db, Model(cruise.model, "cpu"), None, None, print)
    assert views(cruise) == before


def test_a_clock_offset_in_the_config_moves_new_rois_and_frames_alike(cruise):
    cruise.db.unlink()
    cruise.run_once(clock_offset_s=-90.5, frame_volume_ml=100)
    [(first, with_depth)] = cruise.rows("SELECT min(captured_at), count(depth_m) FROM rois")
    assert (first, with_depth) == ((at(0) - timedelta(seconds=90.5)).replace(tzinfo=None), 240)
