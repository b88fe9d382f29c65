"""The picture alarm, with the demo model on simulated organisms."""

import numpy as np
import pytest
from PIL import Image, ImageFilter

from plankwatch.autodeck.names import roi_path
from plankwatch.autodeck.tiff import encode_autodeck
from plankwatch.read.decode import open_picture
from plankwatch.read.folders import list_labelled
from plankwatch.science.quality import measure_quality
from plankwatch.simulate.sea import draw_training_set
from rig import DIATOM, DOUBTFUL_COPEPOD, at, put, put_roi, subscriber, write_model

CHANGES = {
    "blurred": lambda picture: picture.filter(ImageFilter.GaussianBlur(2)),
    "dim": lambda picture: picture.point(lambda value: value // 2),
    "dark": lambda picture: picture.point(lambda value: value // 20),
    "unfamiliar": lambda picture: picture.resize((picture.width * 3, picture.height * 3), Image.Resampling.BICUBIC),
}


@pytest.fixture(scope="module")
def drawn(tmp_path_factory):
    draw_training_set(folder := tmp_path_factory.mktemp("drawn") / "set", 1500, seed=7)
    labelled = list(list_labelled(folder).items())
    return [(open_picture(labelled[i][0]), labelled[i][1]) for i in np.random.default_rng(0).permutation(len(labelled))]


def put_minute(tow, minute, pictures):
    for number, picture in enumerate(pictures):
        moment = at(60 * minute + number / 10)
        put(roi_path(tow, moment, 0), encode_autodeck(picture), moment)


def test_each_fault_is_named_and_a_new_community_is_not_one(ship, drawn):
    usual = [picture for picture, _ in drawn[:250]]
    tows = {fault: list(map(change, usual)) for fault, change in CHANGES.items()}
    tows["speck"] = [usual[0] if number % 3 == 0 else picture for number, picture in enumerate(usual)]
    tows["none"] = [picture for picture, label in drawn if label in ("copepod", "noctiluca")][:250]
    for name, pictures in tows.items():
        put_minute(ship.rois / name, 0, usual)
        put_minute(ship.rois / name, 1, pictures)
    ship.run_once(model="demo", shift={"window_s": 60})
    for name in tows:
        found = ship.rows(f"SELECT picture_fault, changed FROM shift WHERE tow = '{name}' ORDER BY window_end")
        assert found == [("none", "nothing"), (name, "community" if name == "none" else "pictures")]
    assert ship.rows("SELECT DISTINCT tow FROM community WHERE pure") == [("none",)]


def test_far_too_many_discards_raise_the_alarm_and_withdraw_pure_until_they_have_passed(ship):
    truth = np.arange(300) % 3
    write_model(ship.model, validation=measure_quality(["copepod", "diatom", "snow"], truth, truth, truth >= 0))

    def minute(number, colours):
        for index, colour in enumerate(colours):
            put_roi(ship.tow, at(60 * number + index / 10), colour)

    def diatom_is_pure(message):
        return message["classes"][1]["pure"]

    with ship.running(shift={"window_s": 120}) as daemon, subscriber(daemon.endpoint) as receive:
        minute(0, [DIATOM] * 200)
        receive("shift", diatom_is_pure)
        minute(1, [DIATOM, DOUBTFUL_COPEPOD] * 100)
        shift = receive("shift", lambda m: m["n"] == 400 and m["whole_tow"]["picture_fault"])
        assert (shift["picture_fault"], diatom_is_pure(shift), diatom_is_pure(shift["whole_tow"])) == (
            "doubtful",
            False,
            False,
        )
        assert "unsure" in receive("status", lambda status: "pictures" in status["alarms"])["alarms"]["pictures"]
        minute(3, [DIATOM] * 200)
        receive("shift", lambda m: m["whole_tow"]["n"] == 600 and diatom_is_pure(m))
        receive("status", lambda status: "pictures" not in status["alarms"])
    assert ship.rows("SELECT changed FROM shift ORDER BY window_end") == [("community",), ("pictures",), ("community",)]
