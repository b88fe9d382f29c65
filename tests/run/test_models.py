"""A database that outlives its first model."""

import shutil

import pytest

from plankwatch.classify.classes import ModelClass
from plankwatch.errors import PlankwatchError
from rig import DOUBTFUL_COPEPOD, at, put_frames, put_roi, tenths, undulating, wait_until, write_model


def classes(*names):
    return [ModelClass(name=name, label=name, living=True, filter=0.5, training_count=1) for name in names]


def test_a_new_model_classifies_again_what_is_still_there_and_each_tow_has_one(ship, tmp_path):
    for number, tow in enumerate((ship.tow, ship.rois / "vpr2")):
        put_frames(tow, tenths(60 * number, 60 * number + 30), undulating)
        for second in range(25):
            put_roi(tow, at(60 * number + second), DOUBTFUL_COPEPOD)
    old = ship.run_once(frame_volume_ml=100).model
    untouched = [ship.rows(f"FROM {view} WHERE tow = 'vpr1' ORDER BY ALL") for view in ("tows", "profile", "shift")]
    shutil.rmtree(ship.tow)

    lenient = write_model(tmp_path / "new.onnx", classes=classes("copepod", "diatom", "snow"), notice="New")
    new = ship.run_once(model=lenient, classes={"non_living": ["snow"]}).model
    expected = [("vpr1", old, 25, 0), ("vpr2", new, 25, 25)]
    assert ship.rows("SELECT tow, model, count(*), sum(accepted::INT) FROM rois GROUP BY ALL ORDER BY 1") == expected
    for view in ("community", "abundance", "profile"):
        totals = f"SELECT tow, model, sum(count), sum(accepted) FROM {view} GROUP BY ALL ORDER BY 1"
        assert ship.rows(totals) == expected
    assert [ship.rows(f"FROM {v} WHERE tow = 'vpr1' ORDER BY ALL") for v in ("tows", "profile", "shift")] == untouched
    assert ship.rows("SELECT bray_curtis, notice FROM tows WHERE tow = 'vpr2'") == [(pytest.approx(2 / 3), "New")]
    assert ship.rows("SELECT tow, model, count(*) FROM earlier_rois GROUP BY ALL") == [("vpr2", old, 25)]

    ship.run_once()
    assert ship.rows("SELECT model, count(*) FROM rois GROUP BY ALL") == [(old, 50)]


def test_rois_whose_files_are_gone_are_shown_to_be_of_another_model(ship, tmp_path):
    gone, _ = put_roi(ship.tow), put_roi(ship.tow, index=1)
    ship.run_once()
    gone.unlink()
    new = ship.run_once(model=write_model(tmp_path / "new.onnx", gain=0.2)).model
    assert ship.rows("SELECT n, model, other_model_n FROM tows") == [(2, new, 1)]


@pytest.mark.parametrize(
    ("names", "cause"),
    [(("copepod", "medusa", "snow"), "lacks diatom and adds medusa"), (("snow", "diatom", "copepod"), "another order")],
)
def test_a_model_with_other_classes_is_refused_once_there_are_results(ship, tmp_path, names, cause):
    other = write_model(tmp_path / "other.onnx", classes=classes(*names))
    ship.run_once(model=other)
    put_roi(ship.tow)
    ship.run_once()
    before = ship.db.read_bytes()
    with pytest.raises(PlankwatchError, match=cause):
        ship.run_once(model=other)
    assert ship.db.read_bytes() == before


def test_a_reload_takes_new_settings_and_refuses_what_needs_a_restart(ship):
    put_roi(ship.tow)
    with ship.running(publish="off") as daemon:
        daemon.reload(lambda: ship.config(publish="tcp://127.0.0.1:*", frame_volume_ml=1))
        assert "publish needs a restart" in wait_until(lambda: daemon.status().alarms.get("reload"))
        run = daemon.status().run
        daemon.reload(lambda: ship.config(publish="off", frame_volume_ml=50))
        put_roi(ship.tow, index=1)
        wait_until(lambda: (s := daemon.status()).run != run and s.classified == 2 and not s.backlog)
        put_roi(ship.tow, index=2)
        wait_until(lambda: daemon.status().classified == 3)
    assert ship.rows("SELECT n, frame_volume_ml FROM tows") == [(3, 50)]
    assert ship.rows("SELECT active FROM alarms WHERE name = 'reload'") == [(True,), (False,)]
