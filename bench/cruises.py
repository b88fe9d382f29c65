"""Cruises to measure on: real ROIs over and over, with simulated frames and fixes."""

import math
import os
import shutil
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from itertools import cycle

import duckdb

from plankwatch.autodeck.frames import frame_line
from plankwatch.autodeck.names import clock_ms_of, frame_log_path, roi_path
from plankwatch.simulate.tow import rmc_sentence

PLANKWATCH = [sys.executable, "-m", "plankwatch"]
BEGAN = datetime(2018, 10, 15, tzinfo=UTC)
FRAMES_PER_S, ROIS_AN_HOUR = 25, 30_000
_REPEAT_HOUR = """
    INSERT INTO hour_folders SELECT * REPLACE ($id AS folder_id, $tow_id AS tow_id, $within AS within_tow, $day AS day,
        $hour AS hour) FROM hour_folders WHERE folder_id = 1;
    INSERT INTO results SELECT * REPLACE ($id AS folder_id, clock_ms + $hour * 3600000 AS clock_ms,
        printf('roi.%08d00.tif', clock_ms + $hour * 3600000) AS name, captured_at - to_hours($back) AS captured_at)
        FROM results WHERE folder_id = 1;
    INSERT INTO log_files SELECT * REPLACE ($id + 2 AS log_id, $id AS folder_id) FROM log_files WHERE folder_id = 1;
    INSERT INTO log_rows SELECT if(folder_id = 1, $id + 2, log_id), measured_at - to_hours($back), numbers
        FROM log_rows JOIN log_files USING (log_id) WHERE log_id <= 2 AND measured_at >= $began
"""
_ADD_TOW = """INSERT INTO tow_folders SELECT * REPLACE (? AS tow_id, ? AS tow, ? AS source, true AS stale,
              true AS stale_slices) FROM tow_folders WHERE tow_id = 1"""


def real_rois(folder):
    return sorted(folder.rglob("roi*.tif")) or sys.exit(f"{folder} holds no roi*.tif files.")


def linkable(originals, folder):
    """Endless paths to copies in `folder`, since a link cannot leave its disk."""
    (place := folder / "originals").mkdir(parents=True, exist_ok=True)
    return cycle([shutil.copy(path, place) for path in originals])


def run_options(folder, model="zoolake", db="cruise.duckdb"):
    """For `plankwatch run` on the cruise in `folder`."""
    water = ["--year", str(BEGAN.year), "--frame-volume-ml", "35", "--navigation", folder / "gps-*.log"]
    return [folder / "rois", "--model", model, "--db", folder / db, *water]


def write_hour(folder, tow, hour, originals, rois=ROIS_AN_HOUR, seconds=3600, place=os.link):
    """At 8 knots, between 5 and 85 m every four minutes."""
    frames, fixes = [], []
    for frame in range(seconds * FRAMES_PER_S):
        elapsed_s = hour * 3600 + frame / FRAMES_PER_S
        moment = BEGAN + timedelta(seconds=elapsed_s)
        pressure_dbar = 5 + 80 * abs(elapsed_s % 240 - 120) / 120
        temperature_c = 10 - 4 * math.tanh(pressure_dbar / 10 - 3)
        frames.append(frame_line(clock_ms_of(moment), [3.5, temperature_c, pressure_dbar, 33]))
        if frame % FRAMES_PER_S == 0:
            fixes.append(rmc_sentence(moment, 55 + 0.2 * math.sin(elapsed_s / 9000), 2 + elapsed_s * 6e-5))
        if frame % (seconds * FRAMES_PER_S // rois) == 0:
            path = roi_path(tow, moment, 0)
            path.parent.mkdir(parents=True, exist_ok=True)
            place(next(originals), path)
    frame_log_path(path.parent).write_text("".join(frames))
    (folder / f"gps-{hour:02}.log").write_text("".join(fixes))


def store_cruise(folder, originals, tows, hours, model="zoolake", on_disk=False, **hour):
    """The last hour of vpr0 is classified, and SQL repeats it back in time. `on_disk` gives those hours files too."""
    write_hour(folder, folder / "rois" / "vpr0", 0, linkable(originals, folder), **hour)
    subprocess.run([*PLANKWATCH, "run", *run_options(folder, model), "--once"], check=True, capture_output=True)
    files = sorted(roi_path(folder / "rois" / "vpr0", BEGAN, 0).parent.iterdir()) if on_disk else []
    with duckdb.connect(folder / "cruise.duckdb") as sql:
        sql.execute("BEGIN; UPDATE tow_folders SET stale = true, stale_slices = true")
        for number in range(1, tows):
            sql.execute(_ADD_TOW, [number + 1, f"vpr{number}", str(folder / "rois" / f"vpr{number}")])
        for back in reversed(range(1, tows * hours)):
            moment, tow = BEGAN - timedelta(hours=back), folder / "rois" / f"vpr{back // hours}"
            (place := roi_path(tow, moment, 0).parent).mkdir(parents=True)
            values = {"id": back + 1, "tow_id": back // hours + 1, "within": str(place.relative_to(tow)), "back": back}
            values |= {"day": int(place.parent.name[1:]), "hour": moment.hour, "began": BEGAN.replace(tzinfo=None)}
            for statement in _REPEAT_HOUR.split(";"):
                sql.execute(statement, {name: value for name, value in values.items() if f"${name}" in statement})
            for path in files:
                os.link(path, place / f"roi.{int(path.name[4:14]) + moment.hour * 360_000_000:010}.tif")
        sql.execute("COMMIT")
    subprocess.run([*PLANKWATCH, "correct", "--db", folder / "cruise.duckdb"], check=True, capture_output=True)
