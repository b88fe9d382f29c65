"""The commands, run as a user runs them."""

import csv
import json
import os
import subprocess
import sys
from datetime import UTC, datetime

import pytest

from rig import COPEPOD, DIATOM, DOUBTFUL_COPEPOD, SNOW, plankwatch, put, put_roi, rows, tiff, wait_until


def read_csv(text):
    return list(csv.DictReader(text.splitlines()))


def test_init_run_and_query_in_each_format(ship, tmp_path):
    put_roi(ship.rois / "=1+1", colour=DIATOM)
    plankwatch("init", cwd=tmp_path)
    ran = plankwatch("run", ship.rois, "--config", "plankwatch.toml", "--model", ship.model, "--once", cwd=tmp_path)
    assert "2021-06-10T12:30:00.000Z" in ran.stdout
    assert "ExecutionProvider" in ran.stderr

    def ask(form):
        sql = "SELECT tow, captured_at, label, accepted, depth_m FROM rois"
        return plankwatch("query", "--format", form, sql, cwd=tmp_path, env=os.environ | {"TZ": "Asia/Tokyo"}).stdout

    row = {"tow": "=1+1", "captured_at": "2021-06-10T12:30:00.000Z", "label": "diatom", "accepted": True}
    assert json.loads(ask("json")) == [row | {"depth_m": None}]
    assert read_csv(ask("csv")) == [row | {"tow": "'=1+1", "accepted": "true", "depth_m": ""}]
    assert ask("table").splitlines()[-1].split() == ["=1+1", row["captured_at"], "diatom", "true"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("run CRUISE1 --once", "No model setting"),
        ("run nowhere --model colours.onnx", "is not a folder"),
        ("run CRUISE1 --model colours.onnx --frame-volume-ml 83663", "--frame-volume-ml: 83663 looks like mm³"),
        ("run CRUISE1 --model colours.onnx --publish 5556", "Cannot publish on 5556"),
        ("run --config missing.toml", "Cannot read missing.toml"),
        ("query --db missing.duckdb FROM", "There is no database"),
        ("classify CRUISE1 --model colours.onnx --output out.csv", "holds no images"),
        ("evaluate nowhere --model colours.onnx", "Cannot list nowhere"),
        ("replay CRUISE1 out", "holds no images"),
        ("monitor 5556", "not an endpoint"),
    ],
)
def test_a_mistake_gets_a_message_that_names_it(ship, tmp_path, arguments, cause):
    assert cause in plankwatch(*arguments.split(), cwd=tmp_path, expect=1).stderr


def test_classify_and_evaluate_name_a_broken_file_and_go_on(ship, tmp_path):
    images = tmp_path / "sorted"
    for name, colour in (("copepod/a", COPEPOD), ("copepod/b", DOUBTFUL_COPEPOD), ("diatom/c", SNOW)):
        put(images / f"{name}.tif", tiff(colour))
    put(images / "diatom" / "broken.tif", b"")

    done = plankwatch("classify", images, "--model", ship.model, "--output", output := tmp_path / "out.csv")
    assert "broken.tif: empty file" in done.stderr
    found = [(r["path"][-5], r["label"], r["probability"][:4], r["accepted"]) for r in read_csv(output.read_text())]
    assert found == [("a", "copepod", "1.0", "true"), ("b", "copepod", "0.73", "false"), ("c", "snow", "1.0", "true")]

    quality = json.loads(plankwatch("evaluate", images, "--model", ship.model, "--format", "json").stdout)
    assert (quality["images"], quality["accuracy"], quality["discarded_share"]) == pytest.approx((3, 2 / 3, 1 / 3))
    assert "accuracy 66.7%" in plankwatch("evaluate", images, "--model", ship.model).stdout


def test_monitor_shows_a_running_daemons_counts(ship):
    put_roi(ship.tow, datetime.now(UTC), DIATOM)
    with ship.running() as daemon:
        wait_until(lambda: daemon.status().classified)
        shown = plankwatch("monitor", daemon.endpoint, "--seconds", 2).stdout
    assert "1 classified" in shown
    assert "shift not yet known" in shown
    assert ["diatom", "1", "1"] in [line.split()[:3] for line in shown.splitlines()]


def test_the_demo_classifies_all_that_it_simulates_and_says_so(tmp_path):
    shown = plankwatch("demo", "--seconds", 6, "--dir", tmp_path).stdout
    written = len(list(tmp_path.rglob("roi.*.tif")))
    assert written > 100
    assert "plankton is simulated" in shown
    assert f"{written:,} classified" in shown
    [(count, classes)] = rows(tmp_path / "cruise.duckdb", "SELECT count(*), count(DISTINCT label) FROM rois")
    assert count == written
    assert classes >= 6
    assert rows(tmp_path / "cruise.duckdb", "SELECT count(depth_m), count(latitude) FROM rois") == [(count, count)]


def test_the_daemon_never_imports_tensorflow():
    code = """
import importlib, pkgutil, sys, plankwatch
for module in pkgutil.walk_packages(plankwatch.__path__, "plankwatch."):
    if module.name != "plankwatch.__main__":
        importlib.import_module(module.name)
print(*sys.modules)
"""
    imported = set(subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout.split())
    assert "plankwatch.run.daemon" in imported
    assert not imported & {"tensorflow", "keras", "plankwatch_training", "plankwatch_exporters"}
