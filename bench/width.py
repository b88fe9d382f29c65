"""Commands, page requests and Python calls, on small, usual, tenfold and odd inputs: seconds and megabytes.

It prints the tables of docs/figures.md under "Width", and takes about 20 minutes and 12 GB of disk.
It needs GNU time.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import nullcontext
from pathlib import Path
from typing import get_args
from urllib.request import Request, urlopen

import duckdb

from cruises import PLANKWATCH, linkable, real_rois, run_options, store_cruise, write_hour
from live import Live
from models import write_foreign_model, write_wide_model
from plankwatch.autodeck.tiff import encode_autodeck
from plankwatch.options import NamedQuery
from plankwatch.read.decode import open_picture

CRUISES = {
    "300 ROIs": {"tows": 1, "hours": 1, "rois": 300, "seconds": 60},
    "3 tows of 12 h": {"tows": 3, "hours": 12},
    "3 tows of 120 h": {"tows": 3, "hours": 120},
    "300 tows, 120 classes": {"tows": 300, "hours": 1, "rois": 3750, "seconds": 450},
}
IMAGES = {"300": (300, 1), "3,000": (3000, 1), "30,000": (30_000, 1), "3,000, 6 times as wide": (3000, 6)}
TOW = ["--tow", "vpr0"]
IN_PYTHON = "import sys; from plankwatch.cruise import Cruise; cruise = Cruise(sys.argv[1]); cruise.{}"
NAME_ALL = """INSERT INTO decisions
              SELECT 1, 'vpr0', within_tow, name, 'group', NULL, label, 'made up', '2018-10-16', NULL FROM verdicts"""


def measure(*command):
    """The memory is that of its largest process. GNU time starts it, since a child would inherit our own peak."""
    done = subprocess.run(["time", "-f", "%e %M", *map(str, command)], capture_output=True, text=True)
    assert not done.returncode, (command, done.stderr)
    seconds, kilobytes = map(float, done.stderr.split()[-2:])
    return f"{seconds:.1f} s, {kilobytes * 1024 / 1e6:,.0f} MB"


def on_cruise(name, folder, rois, scratch, wanted):
    model = folder / "wide.onnx" if "classes" in name else "zoolake"
    if not (db := folder / "cruise.duckdb").exists():
        if model != "zoolake":
            write_wide_model(model)
        store_cruise(folder, rois, model=model, **CRUISES[name])
    query = [*PLANKWATCH, "query", "SELECT DISTINCT label FROM labels", "--db", db, "--format", "csv"]
    labels = subprocess.run(query, capture_output=True, text=True, check=True).stdout.split()[1:]
    # The taxa are made up: only their number matters here.
    (taxa := folder / "taxa.csv").write_text("label,scientificName,AphiaID\n" + "".join(f"{n},{n},1\n" for n in labels))

    commands = [["query", named, *scope] for named in get_args(NamedQuery) for scope in (TOW, [])]
    commands += [["query", "FROM community"]]
    commands += [["export", form] for form in ("parquet", "csv", "aid", "netcdf", "odv")]
    commands += [["export", "dwca", "--bins", "series"], ["report", *TOW], ["report"]]
    for command in commands:
        if wanted(title := " ".join(command)):
            more = ["--output", scratch / "out.parquet", *["--taxa", taxa] * ("dwca" in command)]
            yield f"`{title}`", measure(*PLANKWATCH, *command, "--db", db, *more)
            shutil.rmtree(scratch)
    for call in ('query("FROM community")', 'table("profile", tow="vpr0")'):
        if wanted(f"Cruise.{call}"):
            yield f"`Cruise.{call}`", measure(sys.executable, "-c", IN_PYTHON.format(call), db)
    if wanted("backup restore correct"):
        yield "`backup`", measure(*PLANKWATCH, "backup", scratch, "--db", db)
        copy = ["--db", scratch / "copy.duckdb"]
        yield "`restore`", measure(*PLANKWATCH, "restore", *scratch.glob("*.duckdb"), *copy)
        yield "`correct --layback-m 200 --tow vpr0`", measure(*PLANKWATCH, "correct", *copy, "--layback-m", 200, *TOW)
    if wanted("check"):
        (config := folder / "check.toml").write_text("year = 2018\nframe_volume_ml = 35\n")
        options = ["--config", config, "--model", model, "--db", db, "--days", 0]
        yield "`check`", measure(*PLANKWATCH, "check", folder / "rois", *options)
    if wanted("page"):
        yield from on_page(folder, model, labels[0])


def on_page(folder, model, label):
    def timed(request, *arguments, **query):
        started = time.perf_counter()
        request(*arguments, **query)
        return f"{time.perf_counter() - started:.2f} s"

    def post(path, **body):
        headers = {"Authorization": f"Bearer {json.loads(live.get('state'))['token']}"}
        urlopen(Request(f"{live.url}api/{path}", json.dumps(body).encode(), headers)).close()

    with Live(*run_options(folder, model)) as live:
        yield "`run`: start to first status", f"{live.wait_for(1)[0]:.1f} s"
        time.sleep(10)
        yield "Page: the state", timed(live.get, "state")
        yield "Page: a tow's last hour", timed(live.get, "tow", tow="vpr0", span_s=3600)
        yield "Page: a whole tow", timed(live.get, "tow", tow="vpr0")
        yield "Page: another class", timed(live.get, "tow", tow="vpr0", label=label)
        roi = json.loads(live.get("tow", tow="vpr0", span_s=3600))["gallery"][0]
        yield "Page: a thumbnail", timed(live.get, "thumbnail", folder=roi["folder_id"], name=roi["name"])
        yield "Page: a note", timed(post, "note", tow="vpr0", text="A note")
        for purpose in ("targeted", "random", "group"):
            yield f"Review: {purpose}", timed(live.get, "review", tow="vpr0", purpose=purpose)
        yield "`status`", measure(*PLANKWATCH, "status", "--db", folder / "cruise.duckdb", "--json")
        yield "`monitor --seconds 1`", measure(*PLANKWATCH, "monitor", live.endpoint, "--seconds", 1)
        yield "`query tows` during a tow", measure(*PLANKWATCH, "query", "tows", "--db", folder / "cruise.duckdb")
        yield "The daemon's peak after these", f"{live.megabytes():,.0f} MB"


def on_images(name, folder, rois, scratch, wanted):
    count, scale = IMAGES[name]
    if not (folder / "rois").exists():
        for path in rois:
            picture = open_picture(path)
            size = [min(2000, side * scale) for side in picture.size]
            (folder / path.name).write_bytes(encode_autodeck(picture.resize(size)))
        originals = linkable(sorted(folder.glob("*.tif")), folder)
        write_hour(folder, folder / "rois" / "vpr0", 0, originals, rois=count, seconds=count * 3 // 25)
    if not (folder / "sorted").exists():  # The truth is made up: only its amount matters here.
        for number, path in enumerate(real_rois(folder / "rois")):
            os.makedirs(place := folder / "sorted" / ("daphnia", "dirt", "rotifers")[number % 3], exist_ok=True)
            os.link(path, place / path.name)
    db, drawn = ["--db", scratch / "cruise.duckdb"], scratch / "drawn"
    commands = {
        "run --once": [*run_options(folder, db=db[1])],
        "model show zoolake": [],
        "init": [scratch / "plankwatch.toml"],
        "classify": [folder / "rois", "--model", "zoolake", "--output", scratch / "labels.csv"],
        "validate vpr0": [*db, "--images", folder / "sorted"],
        "export folders": [*db, "--output", scratch / "named"],
        "reclassify": [*db, "--model", "demo"],
        "export ecotaxa": [*db, "--output", scratch / "ecotaxa.zip"],
        "replay --speed 0": [folder / "rois", scratch / "replayed"],
    }
    if scale == 1:  # These need labels, so their images are simulated drawings.
        classes = ["--classes", ",".join(write_foreign_model(foreign := folder / "foreign.onnx"))]
        commands |= {
            "draw": [drawn, "--images", count],
            "fit-law": [*(scratch / f"set{n}" for n in range(3)), "--model", "demo", "--output", scratch / "law.onnx"],
            "model adopt --scaling 0..255": [foreign, drawn, *classes, "--output", scratch / "adopted.onnx"],
            "evaluate": [drawn, "--model", "demo"],
            "model calibrate": ["demo", drawn, "--output", scratch / "calibrated.onnx"],
            "model shrink --precision fp16": ["demo", drawn, "--output", scratch / "shrunk.onnx"],
            "train --epochs 1 --weights none": [drawn, "--output", scratch / "trained.onnx"],
        }
    for title, arguments in commands.items():
        if not wanted(title) or (title == "fit-law" and count < 1000):  # It needs three sets of 200.
            continue
        if title == "export folders":
            with duckdb.connect(db[1]) as sql:
                sql.execute(NAME_ALL)
        if title == "fit-law":
            deal(drawn, arguments[:3])
        yield f"`{title}`", measure(*PLANKWATCH, *title.split(), *arguments)


def deal(images, sets):
    """The first of three sets has every class, and the others half of the classes each."""
    for kind, folder in enumerate(sorted(path for path in images.iterdir() if path.is_dir())):
        for number, path in enumerate(sorted(folder.iterdir())):
            os.makedirs(place := sets[0 if number % 3 == 0 else 1 + kind % 2] / folder.name, exist_ok=True)
            os.link(path, place / path.name)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rois", type=Path, help="A folder with Autodeck's TIFFs at any depth.")
    parser.add_argument("--keep", type=Path, help="Make the inputs here, or use those that are here.")
    parser.add_argument("--inputs", default="", help="Only those with this in their name.")
    parser.add_argument("--only", action="append", help="Only the commands with this in their name.")
    options = parser.parse_args()

    def wanted(title):
        return any(word in title for word in options.only or [""])

    with nullcontext(options.keep.absolute()) if options.keep else tempfile.TemporaryDirectory() as place:
        for inputs, run in ((CRUISES, on_cruise), (IMAGES, on_images)):
            rows, names = {}, [name for name in inputs if options.inputs in name]
            for name in names:
                os.makedirs(folder := Path(place, "".join(filter(str.isalnum, name))), exist_ok=True)
                with tempfile.TemporaryDirectory(dir=place) as scratch:
                    for title, result in run(name, folder, real_rois(options.rois), Path(scratch, "out"), wanted):
                        print(f"{name}: {title}: {result}", file=sys.stderr, flush=True)
                        rows.setdefault(title, {})[name] = result
            if rows:
                print(f"\n| | {' | '.join(names)} |\n|{'---|' * (len(names) + 1)}")
            for title, results in rows.items():
                print(f"| {title} | {' | '.join(results.get(name, '') for name in names)} |")


if __name__ == "__main__":
    main()
