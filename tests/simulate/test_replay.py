import csv
from datetime import timedelta

import pytest

from plankwatch.errors import PlankwatchError
from plankwatch.simulate.replay import replay
from rig import COPEPOD, DIATOM, MOMENT, picture, put, put_roi, wait_until


def play(source, destination):
    return replay(source, destination, speed=0, rate_per_s=20, say=print)


def contents(tow):
    return {path.relative_to(tow): path.read_bytes() for path in tow.rglob("*") if path.is_file()}


def test_a_recorded_tow_arrives_whole_with_its_own_dates(ship, tmp_path):
    recorded = tmp_path / "OLD" / "rois" / "vpr1"
    for hours in (0, 1, 13):
        put_roi(recorded, MOMENT + timedelta(hours=hours))
    put(recorded / "d160" / "h12ctd.dat", b"ctd45000075:1,2\r\nctd45000000:3,4\r\n")
    put(recorded / "d160" / "h11ctd.dat", b"ctd41400000:1,2\r\n")  # an hour of empty frames
    with ship.running() as daemon:
        assert play(tmp_path / "OLD", ship.rois) == 3
        wait_until(lambda: daemon.status().classified == 3)
    assert contents(ship.tow) == contents(recorded)
    assert ship.rows("SELECT last_captured_at::VARCHAR FROM tows") == [("2021-06-11 01:30:00",)]
    with pytest.raises(PlankwatchError, match="exists"):
        play(tmp_path / "OLD", ship.rois)


def test_speed_divides_the_recorded_pauses(ship, tmp_path, monkeypatch):
    for seconds in (0, 4, 10):
        put_roi(tmp_path / "vpr7", MOMENT + timedelta(seconds=seconds))
    pauses = []
    monkeypatch.setattr("time.monotonic", lambda: sum(pauses))
    monkeypatch.setattr("time.sleep", pauses.append)
    replay(tmp_path / "vpr7", ship.rois, speed=2, rate_per_s=20, say=print)
    assert pauses == [2, 3]


def test_class_folders_become_a_live_tow(ship, tmp_path):
    for label, colour in (("copepod", COPEPOD), ("diatom", DIATOM)):
        (tmp_path / "sorted" / label).mkdir(parents=True)
        for number in range(5):
            picture(colour).save(tmp_path / "sorted" / label / f"{number}.jpg")
    assert play(tmp_path / "sorted", ship.rois) == 10
    assert not ship.run_once().alarms
    truth = {row["path"]: row["label"] for row in csv.DictReader((ship.tow / "replay.csv").read_text().splitlines())}
    assert dict(ship.rows("SELECT path, label FROM rois")) == truth
