"""With ten million ROIs stored, the time from starting the daemon to a new file's commit.

One hour of real ROIs with simulated frames is classified, and SQL repeats it as earlier hours in tows of 12. Their
folders exist, and the newest of them hold a million links between them.
Usage: python bench/restart.py FOLDER_OF_ROIS [--rois N] [--keep FOLDER]
"""

import argparse
import json
import math
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import nullcontext
from datetime import timedelta
from itertools import cycle
from pathlib import Path

import duckdb
import zmq

from long_tow import BEGAN, ROIS_AN_HOUR, write_hour
from plankwatch.autodeck.names import roi_path

ON_DISK = 1_000_000
REPEAT_HOUR = """
    INSERT INTO hour_folders SELECT * REPLACE ($id AS folder_id, $tow_id AS tow_id, $within AS within_tow, $day AS day,
        $hour AS hour) FROM hour_folders WHERE folder_id = 1;
    INSERT INTO results SELECT * REPLACE ($id AS folder_id, clock_ms + $hour * 3600000 AS clock_ms,
        printf('roi.%08d00.tif', clock_ms + $hour * 3600000) AS name, captured_at - to_hours($back) AS captured_at)
        FROM results WHERE folder_id = 1;
    INSERT INTO log_files SELECT * REPLACE ($id + 2 AS log_id, $id AS folder_id) FROM log_files WHERE folder_id = 1;
    INSERT INTO log_rows SELECT if(folder_id = 1, $id + 2, log_id), measured_at - to_hours($back), numbers
        FROM log_rows JOIN log_files USING (log_id) WHERE log_id <= 2 AND measured_at >= $began
"""


def command(folder):
    options = f"--model zoolake --year {BEGAN.year} --frame-volume-ml 35 --db {folder}/cruise.duckdb".split()
    return [sys.executable, "-m", "plankwatch", "run", folder / "rois", "--navigation", folder / "gps-*.log", *options]


def store_cruise(folder, originals, hours):
    write_hour(folder, folder / "rois" / "vpr0", 0, cycle(originals))
    subprocess.run([*command(folder), "--once"], check=True, capture_output=True)
    first_hour = sorted(roi_path(folder / "rois" / "vpr0", BEGAN, 0).parent.iterdir())
    with duckdb.connect(folder / "cruise.duckdb") as sql:
        for back in reversed(range(1, hours)):
            moment, number = BEGAN - timedelta(hours=back), (back + 11) // 12
            (hour := roi_path(tow := folder / "rois" / f"vpr{number}", moment, 0).parent).mkdir(parents=True)
            if not sql.execute("FROM tow_folders WHERE tow = ?", [tow.name]).fetchall():
                sql.execute(
                    """INSERT INTO tow_folders SELECT * REPLACE (? AS tow_id, ? AS tow, ? AS source, true AS stale,
                       true AS stale_slices) FROM tow_folders WHERE tow_id = 1""",
                    [number + 1, tow.name, str(tow)],
                )
            values = {"id": back + 1, "tow_id": number + 1, "within": str(hour.relative_to(tow)), "back": back}
            values |= {"day": int(hour.parent.name[1:]), "hour": moment.hour, "began": BEGAN.replace(tzinfo=None)}
            for statement in REPEAT_HOUR.split(";"):
                sql.execute(statement, {name: value for name, value in values.items() if f"${name}" in statement})
            for path in first_hour if back * ROIS_AN_HOUR < ON_DISK else ():
                os.link(path, hour / f"roi.{int(path.name[4:14]) + moment.hour * 360_000_000:010}.tif")


def time_start(folder, original, index, ending):
    """Seconds until a file that is written as the process starts has been committed."""
    with duckdb.connect(folder / "cruise.duckdb", read_only=True) as sql:
        [(before,)] = sql.execute("SELECT count(*) FROM results").fetchall()
    with zmq.Context() as context, context.socket(zmq.SUB) as socket:
        socket.setsockopt(zmq.RCVTIMEO, 60_000)
        socket.setsockopt(zmq.RECONNECT_IVL, 10)
        socket.subscribe("status")
        socket.connect(endpoint := f"ipc://{folder}/live")
        started = time.perf_counter()
        sockets = ["--publish", endpoint, "--http", "127.0.0.1:0"]
        daemon = subprocess.Popen([*command(folder), *sockets], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        try:
            shutil.copyfile(original, roi_path(folder / "rois" / "vpr0", BEGAN + timedelta(minutes=59), index))
            while json.loads(socket.recv().partition(b" ")[2])["classified"] <= before:
                pass
            seconds = time.perf_counter() - started
            time.sleep(10)
            peak_kb = Path(f"/proc/{daemon.pid}/status").read_text().partition("VmHWM:")[2].split()[0]
        finally:
            daemon.send_signal(ending)
            daemon.wait()
    return f"{seconds:.1f} s with {before:,} ROIs stored; at most {int(peak_kb) * 1024 / 1e6:.0f} MB in the next 10 s"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("originals", type=Path)
    parser.add_argument("--rois", type=int, default=10_000_000)
    parser.add_argument("--keep", type=Path, help="Make the cruise here, or use the one that is here.")
    options = parser.parse_args()
    with nullcontext(options.keep.absolute()) if options.keep else tempfile.TemporaryDirectory() as name:
        (folder := Path(name)).mkdir(exist_ok=True)
        originals = sorted(options.originals.rglob("roi*.tif"))
        if not (folder / "cruise.duckdb").exists():
            store_cruise(
                folder, [shutil.copy(path, folder) for path in originals], math.ceil(options.rois / ROIS_AN_HOUR)
            )
        first = len(list((folder / "rois" / "vpr0").glob("*/*/roi.03540000*")))
        starts = [
            ("With every derived table to make again", signal.SIGKILL),
            ("After kill -9", signal.SIGTERM),
            ("After a clean stop", signal.SIGTERM),
        ]
        for index, (state, ending) in enumerate(starts, first):
            print(f"{state}: {time_start(folder, originals[0], index, ending)}", flush=True)


if __name__ == "__main__":
    main()
