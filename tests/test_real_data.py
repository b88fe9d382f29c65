"""The daemon on real Autodeck output, and the built-in model on real plankton."""

import csv
import os
from datetime import datetime

import gsw
import pytest

from rig import config_for, plankwatch, put, rows, running, wait_until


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


def test_every_real_roi_has_the_depth_of_its_frame(real_data, tmp_path):
    cruise, db = real_data("vpr-IML2018051") / "IML2018051", tmp_path / "cruise.duckdb"
    plankwatch("run", cruise, "--model", "zoolake", "--db", db, "--year", 2018, "--frame-volume-ml", 108.155, "--once")
    lines = next(cruise.rglob("h22ctd.dat")).read_text().splitlines()
    pressures_dbar = {line[3:11]: float(line.split(",")[2]) for line in lines}
    depths_m = dict(rows(db, "SELECT parse_filename(path), depth_m FROM rois"))
    assert len(depths_m) == 300
    assert depths_m == pytest.approx({name: -gsw.z_from_p(pressures_dbar[name[4:12]], 45) for name in depths_m})
    assert rows(db, "SELECT sum(frames), sum(volume_m3) FROM slices") == [pytest.approx((22_913, 22_913 * 108.155e-6))]
    assert rows(db, "SELECT list(direction ORDER BY leg)[:6] FROM legs") == [(["down", "up"] * 3,)]


def test_the_profile_of_a_real_descent_is_that_of_vprr(real_data, real_files, ship):
    """Each ROI that the cruise's own classifier called Calanus stands here as a copepod, once."""
    cruise = real_data("vpr-COR2019002") / "COR2019002"
    frames = (cruise / "rois/vpr5/d222/h03ctd.dat").read_bytes().splitlines(keepends=True)[:1000]
    put(ship.tow / "d222" / "h03ctd.dat", b"".join(frames))
    clocks = {frame[3:11].decode() for frame in frames}
    for line in next(cruise.glob("autoid/Calanus/aid/*.h03")).read_text().splitlines():
        if (name := line.strip().rpartition("\\")[2])[4:12] in clocks:
            put(ship.tow / "d222" / "h03" / name)
    ship.run_once(year=2019, frame_volume_ml=83.663, surface_m=0.0, least_speed_m_s=0.0)

    expected = list(csv.reader((real_files / "vprr-concentration-distinct.csv").read_text().splitlines()))[1:]
    found = ship.rows("SELECT depth_m, frames, count, per_m3 FROM profile WHERE label = 'copepod' ORDER BY depth_m")
    assert found == [pytest.approx([float(cell) for cell in row], abs=1e-6) for row in expected]
