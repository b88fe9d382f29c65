"""Reviewing, through the page's requests. The model takes one kind of simulated diatom for a copepod, and is sure."""

import json
import shutil
from urllib.parse import urlencode

import pytest

from rig import (
    COPEPOD,
    DIATOM,
    DOUBTFUL_COPEPOD,
    ask,
    at,
    northward,
    plankwatch,
    put_frames,
    put_roi,
    put_track,
    tenths,
    undulating,
    wait_until,
)


class Reviewer:
    def __init__(self, daemon):
        self.daemon = daemon
        self.token = wait_until(lambda: (state := self.get("state"))["tows"] and state)["token"]

    def get(self, path, **query):
        return json.loads(ask(self.daemon, f"/api/{path}?{urlencode(query)}")[1])

    def post(self, path, expect=204, **form):
        status, text = ask(self.daemon, f"/api/{path}", form, Authorization=f"Bearer {self.token}")
        assert status == expect, text

    def screen(self, purpose, **query):
        return self.get("review", tow="vpr1", purpose=purpose, **query)

    def decide(self, purpose, rois, name, expect=204, **more):
        rois = [{"folder_id": roi["folder_id"], "name": roi["name"], "label": name(roi)} for roi in rois]
        self.post("decide", expect, tow="vpr1", purpose=purpose, reviewer="watch", rois=rois, **more)


@pytest.fixture
def truth(ship, tmp_path):
    put_frames(ship.tow, tenths(0, 480), undulating)
    labels = {}
    for number in range(480):
        is_deep = undulating(number) > 25
        path = put_roi(ship.tow, at(number), DIATOM if is_deep else COPEPOD)
        labels[path.name] = "diatom" if is_deep or number % 3 == 0 else "copepod"
    ship.run_once(frame_volume_ml=100, navigation=[put_track(tmp_path / "gps.log", range(480), northward)])
    return labels


def copepods(ship, view="community"):
    [row] = ship.rows(f"SELECT estimate_low, estimate, estimate_high FROM {view} WHERE label = 'copepod'")
    return row


def review_sample(ship, truth, screens):
    with ship.running(http="127.0.0.1:0") as daemon:
        reviewer = Reviewer(daemon)
        for _ in range(screens):
            reviewer.decide("random", reviewer.screen("random")["rois"], lambda roi: truth[roi["name"]])


def test_a_random_sample_mends_and_tightens_the_estimate_and_can_be_undone(ship, truth):
    true, before, models_own = (
        list(truth.values()).count("copepod"),
        copepods(ship),
        ship.rows("FROM rois ORDER BY ALL"),
    )
    assert before[0] > true
    widths = []
    for screens in (2, 4):
        review_sample(ship, truth, screens)
        low, estimate, high = copepods(ship)
        assert low <= true <= high
        assert copepods(ship, "concentration()") == pytest.approx((low, estimate, high))
        assert ship.rows("SELECT sum(estimate) FROM profile WHERE label = 'copepod'") == [pytest.approx((estimate,))]
        widths.append(high - low)
    assert widths[1] < 0.6 * widths[0]
    review_sample(ship, truth, 4)
    assert copepods(ship) == (true, true, true)
    assert ship.rows("FROM rois ORDER BY ALL") == models_own

    agreement = json.loads(plankwatch("validate", "vpr1", "--db", ship.db, "--format", "json").stdout)
    assert [(row["label"], row["validated"]) for row in agreement] == [("copepod", true), ("diatom", 480 - true)]
    assert agreement[0]["p"] < 0.05

    with ship.running(http="127.0.0.1:0") as daemon:
        reviewer = Reviewer(daemon)
        for batch in range(1, 11):
            reviewer.post("undo", batch=batch)
        reviewer.post("undo", 422, batch=1)
    assert copepods(ship) == before
    assert ship.rows("SELECT count(undone_at), any_value(reviewer) FROM decisions") == [(480, "watch")]


def test_a_targeted_review_changes_no_estimate_and_leaves_the_sample_whole(ship, truth):
    hidden = put_roi(ship.tow, at(0.5), DOUBTFUL_COPEPOD).name
    ship.run_once()
    before = ship.rows("FROM community ORDER BY ALL")
    with ship.running(http="127.0.0.1:0") as daemon:
        reviewer, seen = Reviewer(daemon), []
        sample = {roi["name"] for roi in reviewer.screen("random")["rois"]}
        while rois := reviewer.screen("targeted", label="diatom")["rois"]:
            seen += rois
            reviewer.decide(
                "targeted", rois, lambda roi: "Diatom" if roi["probability"] > 0.5 else None, asked="diatom"
            )
        assert {roi["name"] for roi in reviewer.screen("random")["rois"]} == sample
        assert hidden in str(reviewer.screen("targeted", label="snow"))
    assert (seen[-1]["name"], seen[-1]["label"]) == (hidden, "copepod")
    assert ship.rows("SELECT label, count(*) FROM reviews GROUP BY ALL") == [("diatom", len(seen) - 1)]
    assert ship.rows("FROM community ORDER BY ALL") == before


def test_groups_are_named_and_exported_while_the_daemon_runs_with_names_as_text(ship, truth, tmp_path):
    with ship.running(http="127.0.0.1:0") as daemon:
        reviewer = Reviewer(daemon)
        assert len(reviewer.screen("group")["groups"]) == 2
        for group, name in enumerate(("../red'; --", "grün")):
            rois = reviewer.screen("group", group=group)["rois"]
            assert len({roi["label"] for roi in rois}) == 1
            reviewer.decide("group", rois, lambda _, name=name: name)
        reviewer.decide("group", rois, lambda _: "a\0b", 422)
        reviewer.decide("random", rois, lambda _: None, 422)
        reviewer.decide("group", [{"folder_id": 1, "name": "../x"}], lambda _: "a", 422)
        plankwatch("export", "folders", "--db", ship.db, "--output", output := tmp_path / "sorted")
    found = {folder.name: len(list(folder.glob("2021-06-10/vpr1/d160.h12.roi.*.tif"))) for folder in output.iterdir()}
    assert found == {"%2E.%2Fred'; --": 48, "grün": 48}
    assert "exists" in plankwatch("export", "folders", "--db", ship.db, "--output", output, expect=1).stderr


def test_maps_are_validated_against_sorted_folders(ship, truth, tmp_path):
    assert "no validated ROI" in plankwatch("validate", "vpr1", "--db", ship.db, expect=1).stderr
    for name, label in truth.items():
        (tmp_path / "sorted" / label).mkdir(parents=True, exist_ok=True)
        shutil.copy(ship.hour / name, tmp_path / "sorted" / label / f"d160.h12.{name}")
    done = plankwatch("validate", "vpr1", "--db", ship.db, "--images", tmp_path / "sorted", "--format", "json")
    copepod = json.loads(done.stdout)[0]
    assert (copepod["validated"], copepod["recall"]) == (list(truth.values()).count("copepod"), 1)
