"""Files that appear while the daemon runs, on a local disk and on a share that sends no events."""

import io
import shutil
import threading
import time
from datetime import UTC, datetime, timedelta

import pytest
import tifffile
from numpy import asarray

from plankwatch.autodeck.names import roi_path
from plankwatch.autodeck.tree import walk
from plankwatch.classify.model import Model
from plankwatch.find import inbox, rounds
from rig import DIATOM, SNOW, picture, put, put_roi, tiff, wait_until

PATIENT = {"settle_s": 0.2, "give_up_s": 600}


@pytest.fixture(params=["events", "scans alone"], autouse=True)
def source(request, monkeypatch):
    if request.param == "scans alone":
        monkeypatch.setattr("plankwatch.run.pipeline.watch", lambda *_: None)


def now():
    return datetime.now(UTC)


def test_new_tow_day_and_hour_folders_are_found(ship):
    began = now()
    places = [("vpr1", 0), ("vpr1", 0), ("vpr1", 1), ("vpr1", 25), ("vpr2", 25), ("vpr1", 0)]
    with ship.running() as daemon:
        for index, (tow, hours) in enumerate(places):
            put_roi(ship.rois / tow, began + timedelta(hours=hours), index=index)
            wait_until(lambda expected=index + 1: daemon.status().classified == expected)
    assert ship.rows("SELECT tow, n FROM tows ORDER BY ALL") == [("vpr1", 5), ("vpr2", 1)]


@pytest.mark.parametrize("folder_time_moves", [True, False])
def test_a_roi_in_an_hour_that_has_gone_quiet_is_found(ship, monkeypatch, folder_time_moves):
    monkeypatch.setattr(rounds, "_ACTIVE_S", 0)
    monkeypatch.setattr(rounds.Rounds, "_sweep", lambda _: None)
    hour = put_roi(ship.tow, began := now()).parent
    if not folder_time_moves:
        tree = walk(ship.rois)
        monkeypatch.setattr(rounds, "walk", lambda _: tree)
    with ship.running() as daemon:
        wait_until(lambda: daemon.status().classified == 1)
        time.sleep(1)
        assert put_roi(ship.tow, began, index=1).parent == hour
        wait_until(lambda: daemon.status().classified == 2)


def header_first_tiff():
    tifffile.imwrite(buffer := io.BytesIO(), asarray(picture(DIATOM)))
    return buffer.getvalue()


@pytest.mark.parametrize("data", [tiff(DIATOM), header_first_tiff()], ids=["Autodeck", "header first"])
@pytest.mark.parametrize("preallocated", [False, True])
def test_half_written_roi_is_classified_once_it_is_complete(ship, data, preallocated):
    path = put_roi(ship.tow, now(), SNOW).with_name(roi_path(ship.tow, now(), 1).name)
    with ship.running(files=PATIENT) as daemon, path.open("wb", buffering=0) as file:
        if preallocated:
            file.truncate(len(data))
        file.write(data[: len(data) // 2])
        wait_until(lambda: (daemon.status().classified, daemon.status().backlog) == (1, 1))
        time.sleep(4 * PATIENT["settle_s"])
        assert (daemon.status().classified, daemon.status().rejected) == (1, 0)
        file.write(data[len(data) // 2 :])
        file.close()
        wait_until(lambda: daemon.status().classified == 2)
    assert ship.rows("SELECT label, probability FROM rois ORDER BY ALL") == [("diatom", 1), ("snow", 1)]


def test_a_file_that_stalls_past_its_rejection_is_still_classified(ship):
    with ship.running() as daemon:
        path = put(roi_path(ship.tow, now(), 0), tiff()[:500])
        wait_until(lambda: daemon.status().rejected == 1)
        path.write_bytes(tiff())
        wait_until(lambda: (daemon.status().classified, daemon.status().rejected) == (1, 0))
    assert ship.rows("FROM rejects") == []


def test_a_fresh_file_goes_ahead_of_the_backlog(ship, monkeypatch):
    began, backlog = now(), 1500
    for number in range(backlog):
        put_roi(ship.tow, began - timedelta(milliseconds=1 + number))
    gate, scored, score = threading.Event(), [], Model.score

    def held_score(model, pictures):
        gate.wait()
        scored.extend(map(bytes, pictures.pixels[:, 0, 0]))
        return score(model, pictures)

    monkeypatch.setattr(Model, "score", held_score)
    monkeypatch.setattr("plankwatch.run.pipeline.worker_threads", lambda: 1)
    with ship.running() as daemon:
        try:
            wait_until(lambda: daemon.status().backlog == backlog)
            put_roi(ship.tow, began, DIATOM)
            wait_until(lambda: daemon.status().backlog == backlog + 1)
        finally:
            gate.set()
        wait_until(lambda: daemon.status().classified == backlog + 1)
    assert scored.index(bytes(DIATOM)) <= 64  # the batch that was in hand


def test_a_burst_larger_than_the_queues_loses_and_doubles_nothing(ship, monkeypatch):
    monkeypatch.setattr(inbox, "FRESH_LIMIT", 10)
    monkeypatch.setattr(inbox, "BACKLOG_LIMIT", 50)
    began = now()
    with ship.running() as daemon:
        for number in range(1000):
            put_roi(ship.tow, began + timedelta(milliseconds=number))
        wait_until(lambda: (daemon.status().classified, daemon.status().backlog) == (1000, 0))
    assert ship.rows("SELECT count(*), count(DISTINCT path) FROM rois") == [(1000, 1000)]


def test_a_share_that_goes_and_returns_raises_an_alarm_and_doubles_nothing(ship, tmp_path):
    put_roi(ship.tow, now())
    with ship.running() as daemon:
        wait_until(lambda: daemon.status().classified == 1)
        shutil.move(ship.rois, tmp_path / "away")
        assert "cannot be read" in wait_until(lambda: daemon.status().alarms.get("source"))
        put_roi(tmp_path / "away" / "vpr1", now(), index=1)
        shutil.move(tmp_path / "away", ship.rois)
        wait_until(lambda: daemon.status().classified == 2 and not daemon.status().alarms)
    assert ship.rows("SELECT tow, n FROM tows") == [("vpr1", 2)]


def test_a_tow_renamed_under_the_daemon_is_not_counted_again(ship):
    put_roi(ship.tow, now())
    with ship.running() as daemon:
        wait_until(lambda: daemon.status().classified == 1)
        ship.tow.rename(ship.rois / "vpr01")
        put_roi(ship.rois / "vpr01", now(), DIATOM, index=1)
        wait_until(lambda: daemon.status().classified >= 2 and not daemon.status().backlog)
    assert ship.rows("SELECT label FROM rois ORDER BY ALL") == [("copepod",), ("diatom",)]
