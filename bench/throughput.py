"""Real TIFFs to committed rows through `plankwatch run --once`, beside bare ResNet18 inference in the same run.

Usage: python bench/throughput.py FOLDER_OF_ROIS [--files N] [--model MODEL] [--device DEVICE]
"""

import argparse
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from datetime import UTC, datetime, timedelta
from itertools import cycle, islice
from pathlib import Path

import duckdb

from plankwatch.autodeck.names import roi_path
from plankwatch.classify.devices import usable_cores
from resnet18 import resnet18_per_s

BEGAN = datetime(2018, 10, 15, tzinfo=UTC)


def build_tow(originals, tow, files):
    """Real copies, not links, so that the processor's cache cannot hold them. Five a second fill hour folders."""
    for number, original in enumerate(islice(cycle(originals), files)):
        path = roi_path(tow, BEGAN + timedelta(seconds=number / 5), 0)
        path.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(original, path)
    os.sync()


def run_daemon(tow, db, options):
    """Seconds from starting the process to its exit, and its peak memory in MB."""
    command = [sys.executable, "-m", "plankwatch", "run", tow, "--db", db, "--year", str(BEGAN.year), "--once"]
    command += ["--model", options.model, "--device", options.device, "--publish", "tcp://127.0.0.1:*"]
    started = time.perf_counter()
    daemon = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
    log = daemon.stderr.read()
    _, status, usage = os.wait4(daemon.pid, 0)
    seconds = time.perf_counter() - started
    if status:
        sys.exit(log)
    with duckdb.connect(db, read_only=True) as connection:
        [(committed,)] = connection.execute("SELECT count(DISTINCT path) FROM rois").fetchall()
    if committed != options.files:
        sys.exit(f"Only {committed:,} of {options.files:,} files were classified.")
    return seconds, usage.ru_maxrss * 1024 / 1e6


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rois", type=Path)
    parser.add_argument("--files", type=int, default=60_000)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--model", default="zoolake")
    parser.add_argument("--device", default="cpu")
    options = parser.parse_args()
    if not (originals := sorted(options.rois.rglob("roi*.tif"))):
        sys.exit(f"{options.rois} holds no roi*.tif files.")
    mean_kb = statistics.mean(path.stat().st_size for path in originals) / 1000
    print(
        f"{options.files:,} copies of {len(originals):,} TIFFs of {mean_kb:.0f} kB on average, {usable_cores()} cores"
    )
    with tempfile.TemporaryDirectory() as folder:
        build_tow(originals, tow := Path(folder, "vpr1"), options.files)
        # The kernel starts a child's peak memory at its parent's, so the daemon runs before ResNet18 is loaded here.
        runs = [run_daemon(tow, Path(folder, f"{repeat}.duckdb"), options) for repeat in range(options.repeats)]
        stored_bytes = Path(folder, "0.duckdb").stat().st_size / options.files
    rates = [options.files / seconds for seconds, _ in runs]
    rate, yardstick = statistics.median(rates), resnet18_per_s(usable_cores())
    print(f"Plankwatch, start-up included  {rate:7,.0f} ROIs/s ({min(rates):,.0f} to {max(rates):,.0f})")
    print(f"Bare ResNet18 at 180 px        {yardstick:7,.0f} images/s")
    print(f"Ratio                          {rate / yardstick:7.1f}")
    print(f"Peak memory                    {max(megabytes for _, megabytes in runs):7,.0f} MB")
    print(f"Stored                         {stored_bytes:7,.0f} bytes a ROI")


if __name__ == "__main__":
    main()
