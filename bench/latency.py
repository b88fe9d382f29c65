"""The time from closing a real TIFF on a local disk to a subscriber hearing that it is committed.

Usage: python bench/latency.py FOLDER_OF_ROIS [--rate N] [--seconds N]
"""

import argparse
import json
import subprocess
import sys
import tempfile
import threading
import time
from datetime import UTC, datetime
from itertools import cycle, islice
from pathlib import Path

import numpy as np
import zmq

from plankwatch.autodeck.names import roi_path


def write_tow(originals, tow, rate, closed_at):
    began = time.perf_counter()
    for number, data in enumerate(originals):
        time.sleep(max(0, began + number / rate - time.perf_counter()))
        path = roi_path(tow, datetime.now(UTC), number % 100)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)
        closed_at.append(time.perf_counter())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rois", type=Path)
    parser.add_argument("--rate", type=float, default=50)
    parser.add_argument("--seconds", type=float, default=30)
    options = parser.parse_args()
    files = round(options.rate * options.seconds)
    originals = list(islice(cycle(path.read_bytes() for path in sorted(options.rois.rglob("roi*.tif"))), files))
    closed_at, heard_at = [], []
    with tempfile.TemporaryDirectory() as folder, zmq.Context() as context, context.socket(zmq.SUB) as socket:
        (rois := Path(folder, "rois")).mkdir()
        endpoint = f"ipc://{folder}/live"
        command = [sys.executable, "-m", "plankwatch", "run", rois, "--model", "zoolake", "--publish", endpoint]
        command += ["--http", "127.0.0.1:0"]
        started = time.perf_counter()
        with subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as daemon:
            try:
                socket.setsockopt(zmq.RCVTIMEO, 20_000)
                socket.subscribe("status")
                socket.connect(endpoint)
                socket.recv()
                print(f"Start to first status: {time.perf_counter() - started:.2f} s")
                threading.Thread(target=write_tow, args=[originals, rois / "vpr1", options.rate, closed_at]).start()
                while len(heard_at) < files:
                    classified = json.loads(socket.recv().partition(b" ")[2])["classified"]
                    heard_at += [time.perf_counter()] * (classified - len(heard_at))
            finally:
                daemon.terminate()
    # The nth file closed is paired with the first status that counts n.
    median, p99, most = np.percentile(np.subtract(heard_at, closed_at) * 1000, [50, 99, 100])
    print(f"{files:,} ROIs at {options.rate:g} a second: median {median:.0f} ms, p99 {p99:.0f} ms, most {most:.0f} ms")


if __name__ == "__main__":
    main()
