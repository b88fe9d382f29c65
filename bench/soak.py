"""A million ROIs through one live daemon, an hour of tow at a time, with its memory and rate at every tenth.

The ROIs are links to real ones, and their frames and fixes simulated. Each tow lasts 12 hours.
Usage: python bench/soak.py FOLDER_OF_ROIS [--rois N]
"""

import argparse
import math
import os
import shutil
import subprocess
import sys
import tempfile
import time
from itertools import cycle
from pathlib import Path

import duckdb

from long_tow import BEGAN, ROIS_AN_HOUR, write_hour
from plankwatch.publish.monitor import ask_status


def usage(pid):
    """Resident megabytes, open files and threads."""
    fields = dict(line.split(":") for line in Path(f"/proc/{pid}/status").read_text().splitlines())
    return int(fields["VmRSS"].split()[0]) * 1024 / 1e6, len(os.listdir(f"/proc/{pid}/fd")), int(fields["Threads"])


def publish_hour(staged, folder, hour):
    """The hour appears whole, so that writing it does not compete with the daemon for the cores."""
    for path in sorted((staged / str(hour)).glob("rois/*/d*/*")):
        (target := folder / path.relative_to(staged / str(hour))).parent.mkdir(parents=True, exist_ok=True)
        path.rename(target)
    for log in (staged / str(hour)).glob("gps-*.log"):
        log.rename(folder / log.name)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("originals", type=Path)
    parser.add_argument("--rois", type=int, default=1_000_000)
    options = parser.parse_args()
    hours = math.ceil(options.rois / ROIS_AN_HOUR)
    with tempfile.TemporaryDirectory() as name:
        folder, db = Path(name), Path(name, "cruise.duckdb")
        (folder / "rois").mkdir()
        (staged := folder / "staged").mkdir()
        originals = cycle([shutil.copy(path, staged) for path in sorted(options.originals.rglob("roi*.tif"))])
        for hour in range(hours):
            write_hour(staged / str(hour), staged / str(hour) / "rois" / f"vpr{hour // 12}", hour, originals)
        command = [sys.executable, "-m", "plankwatch", "run", folder / "rois", "--navigation", folder / "gps-*.log"]
        command += f"--model zoolake --year {BEGAN.year} --frame-volume-ml 35 --db {db} --http 127.0.0.1:0".split()
        with (folder / "log").open("w") as log:
            daemon = subprocess.Popen([*command, "--publish", "tcp://127.0.0.1:*"], stdout=log, stderr=log)
        try:
            print(f"{'ROIs':>9} {'a second':>9} {'most MB':>8} {'files':>6} {'threads':>8}")
            published, done, since, before, usages = 0, 0, time.monotonic(), 0, []
            while done < hours * ROIS_AN_HOUR:
                assert daemon.poll() is None, (folder / "log").read_text()
                done = status.classified if (status := ask_status(db)) else done
                usages.append(usage(daemon.pid))
                if published < hours and published * ROIS_AN_HOUR - done < ROIS_AN_HOUR / 3:
                    publish_hour(staged, folder, published)
                    published += 1
                if done * 10 // (hours * ROIS_AN_HOUR) > before * 10 // (hours * ROIS_AN_HOUR):
                    megabytes, files, threads = map(max, zip(*usages, strict=True))
                    rate = (done - before) / (time.monotonic() - since)
                    print(f"{done:9,} {rate:9,.0f} {megabytes:8.0f} {files:6} {threads:8}", flush=True)
                    since, before, usages = time.monotonic(), done, []
                time.sleep(0.5)
        finally:
            daemon.terminate()
            daemon.wait()
        with duckdb.connect(db, read_only=True) as sql:
            [(rows, distinct)] = sql.execute("SELECT count(*), count(DISTINCT path) FROM rois").fetchall()
        lines = len((folder / "log").read_text().splitlines())
        print(f"Lost {hours * ROIS_AN_HOUR - distinct}, doubled {rows - distinct}. The log has {lines} lines.")


if __name__ == "__main__":
    main()
