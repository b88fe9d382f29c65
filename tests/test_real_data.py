"""The daemon on real Autodeck output, and the built-in model on real plankton."""

import csv
import os
from datetime import datetime

import pytest

from rig import config_for, plankwatch, rows, running, wait_until


@pytest.mark.parametrize(
    ("cruise", "year", "count", "name", "captured_at"),
    [
        ("IML2018051", 2018, 300, "roi.0529537400.tif", "2018-10-15 01:28:15.374"),
        ("COR2019002", 2019, 10, "roi.2245824300.tif", "2019-08-11 06:14:18.243"),
    ],
)
def test_a_real_cruise_runs_through_whole(real_data, tmp_path, cruise, year, count, name, captured_at):
    db = tmp_path / "cruise.duckdb"
    plankwatch("run", real_data(f"vpr-{cruise}") / cruise, "--model", "zoolake", "--db", db, "--year", year, "--once")
    times = {os.path.basename(path): time for path, time in rows(db, "SELECT path, captured_at FROM rois")}
    assert len(times) == count
    assert times[name] == datetime.fromisoformat(captured_at)
    assert rows(db, "FROM rejects") == []


def test_zoolake_replayed_through_the_daemon_is_accurate_and_agrees_with_classify(real_data, tmp_path):
    images, db = real_data("zoolake") / "zoolake" / "test", tmp_path / "cruise.duckdb"
    (rois := tmp_path / "rois").mkdir()
    with running(config_for(rois, "zoolake", db, publish="off")) as daemon:
        plankwatch("replay", images, rois, "--speed", 0)
        wait_until(lambda: daemon.status().classified == 1438)
    plankwatch("classify", images, "--model", "zoolake", "--output", tmp_path / "loose.csv")

    replayed = list(csv.DictReader((rois / "vpr1" / "replay.csv").read_text().splitlines()))
    loose = {row["path"]: row["label"] for row in csv.DictReader((tmp_path / "loose.csv").read_text().splitlines())}
    live = dict(rows(db, "SELECT path, label FROM rois"))
    assert {row["source"]: live[row["path"]] for row in replayed} == loose
    assert sum(live[row["path"]] == row["label"] for row in replayed) / 1438 >= 0.95
