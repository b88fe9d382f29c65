"""A million ROIs through one live daemon, an hour of tow at a time, with its memory and rate at every tenth."""

import argparse
import math
import os
import tempfile
import time
from pathlib import Path

import duckdb

from cruises import ROIS_AN_HOUR, linkable, real_rois, run_options, write_hour
from live import Live


def publish_hour(staged, folder):
    """The hour appears whole, so that writing it does not compete with the daemon for the cores."""
    for path in [*sorted(staged.glob("rois/*/d*/*")), *staged.glob("gps-*.log")]:
        os.renames(path, folder / path.relative_to(staged))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("originals", type=Path)
    parser.add_argument("--rois", type=int, default=1_000_000)
    options = parser.parse_args()
    total = (hours := math.ceil(options.rois / ROIS_AN_HOUR)) * ROIS_AN_HOUR
    with tempfile.TemporaryDirectory() as name:
        ((folder := Path(name)) / "rois").mkdir()
        originals, staged = linkable(real_rois(options.originals), folder), [folder / str(n) for n in range(hours)]
        for hour, place in enumerate(staged):
            write_hour(place, place / "rois" / f"vpr{hour // 12}", hour, originals)
        with Live(*run_options(folder)) as live:
            print(f"{'ROIs':>9} {'a second':>9} {'peak MB':>8} {'now MB':>7} {'open files':>11}")
            done, before, since = 0, 0, live.now()
            while done < total:
                done = live.newest_status()["classified"]
                if staged and total - len(staged) * ROIS_AN_HOUR - done < ROIS_AN_HOUR / 2:
                    publish_hour(staged.pop(0), folder)
                if done * 10 // total > before * 10 // total:
                    rate, files = (done - before) / (live.now() - since), os.listdir(f"/proc/{live.process.pid}/fd")
                    peak, now = live.megabytes(), live.megabytes("VmRSS")
                    print(f"{done:9,} {rate:9,.0f} {peak:8.0f} {now:7.0f} {len(files):11}", flush=True)
                    before, since = done, live.now()
                time.sleep(0.3)
            lines = len(live.log.read_text().splitlines())
        with duckdb.connect(folder / "cruise.duckdb", read_only=True) as sql:
            [(rows, distinct)] = sql.execute("SELECT count(*), count(DISTINCT path) FROM rois").fetchall()
        print(f"Lost {total - distinct}, doubled {rows - distinct}. The log has {lines} lines.")


if __name__ == "__main__":
    main()
