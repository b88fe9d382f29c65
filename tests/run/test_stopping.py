"""The daemon as a process: killed, signalled, and started twice."""

import random
import signal
import subprocess
import time
from contextlib import contextmanager
from datetime import timedelta

import pytest

from rig import (
    COPEPOD,
    DIATOM,
    MOMENT,
    PATIENCE_S,
    PLANKWATCH,
    SNOW,
    plankwatch,
    put,
    put_frames,
    put_roi,
    rows_after_kill,
    subscriber,
    undulating,
    wait_until,
)

DERIVED = ("shift", "tows", "slices", "roi_places")


@pytest.fixture
def endpoint(tmp_path_factory):
    return f"ipc://{tmp_path_factory.mktemp('ipc')}/live"


@contextmanager
def process(ship, endpoint):
    command = [*PLANKWATCH, "run", ship.rois, "--model", ship.model, "--db", ship.db, "--publish", endpoint]
    command += ["--http", "127.0.0.1:0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as daemon:
        try:
            yield daemon
        finally:
            daemon.kill()


def test_no_roi_is_lost_or_doubled_over_repeated_kills(ship, endpoint):
    rng, expected, interrupted = random.Random(0), {}, 0
    with process(ship, endpoint):  # This one dies while it creates the database.
        wait_until(lambda: any(ship.db.parent.glob("*cruise.duckdb*")))
    stored = 0
    for _ in range(12):
        while len(expected) < stored + 6000:
            label, colour = rng.choice([("copepod", COPEPOD), ("diatom", DIATOM), ("snow", SNOW)])
            expected[str(put_roi(ship.tow, MOMENT + timedelta(seconds=len(expected) / 2), colour))] = label
            if len(expected) % 100 == 0:
                put_frames(ship.tow, [number / 2 for number in range(len(expected) - 100, len(expected))], undulating)
        with process(ship, endpoint), subscriber(endpoint, "status") as receive:
            announced = receive("status", lambda status, before=stored: status["classified"] > before)["classified"]
            time.sleep(rng.uniform(0, 0.05))
        [(stored, distinct)] = rows_after_kill(ship.db, "SELECT count(*), count(DISTINCT path) FROM rois")
        assert announced <= stored == distinct
        interrupted += stored < len(expected)
    assert interrupted, "No kill came in the middle of the work."

    ship.run_once()
    assert sorted(ship.rows("SELECT path, label FROM rois")) == sorted(expected.items())
    assert ship.rows("SELECT count(*) FROM log_rows") == [(len(expected) // 100 * 100,)]
    derived = [ship.rows(f"FROM {view} ORDER BY ALL") for view in DERIVED]
    ship.db.unlink()
    ship.run_once()
    assert [ship.rows(f"FROM {view} ORDER BY ALL") for view in DERIVED] == derived


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_stops_it_cleanly(ship, endpoint, number):
    put(put_roi(ship.tow).with_name("roi.4500000001.tif"), b"II*\0 still being written")
    with process(ship, endpoint) as daemon, subscriber(endpoint) as receive:
        receive("status", lambda status: status["classified"] == 1)
        daemon.send_signal(number)
        assert receive("status", lambda status: status["state"] == "stopped")["classified"] == 1
        output, _ = daemon.communicate(timeout=PATIENCE_S)
    assert daemon.returncode == 0, output
    assert not ship.db.with_suffix(".duckdb.wal").exists()
    assert ship.rows("SELECT n, stale FROM tows") == [(1, False)]


def test_a_second_daemon_is_refused_and_a_query_is_not(ship, endpoint):
    with process(ship, endpoint), subscriber(endpoint) as receive:
        receive("status")
        assert "in use" in plankwatch("run", ship.rois, "--model", ship.model, "--db", ship.db, expect=1).stderr
        put_roi(ship.tow)
        receive("status", lambda status: status["classified"] == 1)
        assert "copepod" in plankwatch("query", "--db", ship.db, "SELECT label FROM rois").stdout
