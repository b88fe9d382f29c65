"""The test before sailing, and `status`."""

import socket
import threading
from datetime import UTC, datetime, timedelta

import pytest

from faults.voyage import free_port
from plankwatch.check import computer
from plankwatch.check.everything import check
from plankwatch.simulate.tow import rmc_sentence
from rig import plankwatch, put, put_frames, put_roi, wait_until


@pytest.fixture(autouse=True)
def _brief(monkeypatch):
    monkeypatch.setattr(computer, "_TIMED_S", 0.05)


@pytest.fixture
def gps():
    """A feed of fixes, whose clock the test may put out."""
    port, stop, error = free_port(socket.SOCK_DGRAM), threading.Event(), [timedelta()]

    def send():
        with socket.socket(type=socket.SOCK_DGRAM) as sender:
            while not stop.wait(0.05):
                sender.sendto(rmc_sentence(datetime.now(UTC) + error[0], 54, 7).encode(), ("127.0.0.1", port))

    threading.Thread(target=send).start()
    yield f"udp://127.0.0.1:{port}", error
    stop.set()


def findings(ship, days=0.001, rate=1, listen_s=30, **settings):
    config = ship.config(**{"publish": "tcp://127.0.0.1:*", "http": "127.0.0.1:0"} | settings)
    return {subject: (verdict, text) for verdict, subject, text in check(config, days, rate, listen_s)}


def failed(found):
    return {subject: text for subject, (verdict, text) in found.items() if verdict == "FAIL"}


def test_a_sound_ship_passes_every_check_and_nothing_is_written(ship, gps, tmp_path):
    put_roi(ship.tow, now := datetime.now(UTC))
    put_frames(ship.tow, [0], lambda _: 5, now)
    before = sorted(tmp_path.rglob("*"))
    found = findings(ship, navigation=[gps[0]], frame_volume_ml=80)
    subjects = "model share ROI time volume speed disk navigation database publish page"
    assert {subject: verdict for subject, (verdict, _) in found.items()} == dict.fromkeys(subjects.split(), "ok")
    assert "copepod" in found["ROI"][1]
    assert "54, 7" in found["navigation"][1]
    assert sorted(tmp_path.rglob("*")) == before


def test_each_fault_fails_its_own_check_and_says_what_to_do(ship, gps, tmp_path):
    def only(subject, advice, **settings):
        assert advice in (found := failed(findings(ship, **settings))).pop(subject)
        assert not found

    assert "mounted" in failed(findings(ship))["share"]
    only("share", "mounted", rois=tmp_path / "nowhere")
    path = put(put_roi(ship.tow, datetime.now(UTC)), b"junk")
    only("ROI", "not a TIFF")
    put(path)
    only("time", "`year`", year=2020)
    only("disk", "Make room", days=10**9)
    only("speed", "smaller model", days=0, rate=10**9)
    only("model", "damaged", model=put(tmp_path / "bad.onnx", b"junk"))
    only("database", "restore", db=put(tmp_path / "bad.duckdb", b"junk" * 5000))
    only("navigation", "cable", navigation=[f"udp://127.0.0.1:{free_port(socket.SOCK_DGRAM)}"], listen_s=0.1)
    only("sensors", "no file", sensors=[str(tmp_path / "ctd.csv")])
    gps[1][0] = timedelta(hours=2)
    only("navigation", "UTC", navigation=[gps[0]])
    with socket.create_server(("127.0.0.1", 0)) as other:
        only("page", "in use", http=(address := f"127.0.0.1:{other.getsockname()[1]}"))
        only("publish", "in use", publish=f"tcp://{address}")


def test_a_gps_that_is_whole_days_from_the_clock_fails(ship, gps):
    put_roi(ship.tow, datetime.now(UTC))
    gps[1][0] = timedelta(days=-3)
    assert "3 days" in failed(findings(ship, navigation=[gps[0]]))["navigation"]


def test_old_rois_cannot_vouch_for_the_clock(ship):
    put_roi(ship.tow)
    assert findings(ship)["time"][0] == "warn"


def test_the_commands_report_a_running_daemon_in_their_exit_codes(ship):
    put_roi(ship.tow, datetime.now(UTC))
    assert "NOT RUNNING" in plankwatch("status", "--db", ship.db, expect=3).stdout
    with ship.running(publish="off") as daemon:
        wait_until(lambda: daemon.status().classified)
        assert "1 classified" in plankwatch("status", "--db", ship.db).stdout
        options = ("--model", ship.model, "--db", ship.db, "--days", 0, "--rate", 1)
        assert "held by the running daemon" in plankwatch("check", ship.rois, *options).stdout
        ship.rois.rename(ship.rois.with_name("away"))
        wait_until(lambda: daemon.status().alarms)
        assert "SHARE GONE" in plankwatch("status", "--db", ship.db, expect=1).stdout
        assert "Not ready" in plankwatch("check", ship.rois, *options, expect=1).stdout
