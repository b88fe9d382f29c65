"""Queries and exports on a large cruise, each as a whole command: its time and its peak memory.

Usage: python bench/restart.py FOLDER_OF_ROIS --keep CRUISE && python bench/ashore.py CRUISE [--only WORD]
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import get_args

from plankwatch.options import NamedQuery

PLANKWATCH = [sys.executable, "-m", "plankwatch"]
TOW = ["--tow", "vpr1"]  # 12 hours


def measure(name, arguments):
    started = time.perf_counter()
    process = subprocess.Popen([*PLANKWATCH, *arguments], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
    remarks = process.stderr.read()
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(remarks)
    print(f"{name:44}{time.perf_counter() - started:7.2f} s{usage.ru_maxrss * 1024 / 1e6:7.0f} MB", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cruise", type=Path)
    parser.add_argument("--only", default="", help="Only the commands with this in their name.")
    options = parser.parse_args()
    db = ["--db", options.cruise / "cruise.duckdb"]
    subprocess.run([*PLANKWATCH, "correct", *db], check=True, capture_output=True)  # brings the derived tables level
    labels = subprocess.check_output(
        [*PLANKWATCH, "query", "SELECT DISTINCT label FROM labels", *db, "--format", "csv"],
        text=True,
        stderr=subprocess.DEVNULL,
    )
    commands = [["query", name, *scope] for scope in (TOW, []) for name in get_args(NamedQuery)]
    commands += [
        ["export", "parquet"],
        ["export", "csv"],
        ["export", "parquet", "--bins", "profile"],
        ["export", "aid"],
    ]
    commands += [
        ["export", "netcdf"],
        ["export", "odv"],
        ["export", "dwca", "--bins", "series"],
        ["export", "ecotaxa", "--tow", "vpr0"],
    ]
    for command in [*commands, ["report", *TOW]]:
        if options.only in (name := " ".join(command)):
            with tempfile.TemporaryDirectory() as folder:
                # The taxa are made up: only their number matters here.
                (taxa := Path(folder, "taxa.csv")).write_text(
                    "".join(["label,scientificName,AphiaID\n", *(f"{n},{n},1\n" for n in labels.split()[1:])])
                )
                more = ["--taxa", taxa] if "dwca" in command else []
                measure(
                    name,
                    [*command, *db, *more, "--output", Path(folder, "out.parquet" if "query" in command else "out")],
                )


if __name__ == "__main__":
    main()
