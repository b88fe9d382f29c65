"""What the tests build on: a tiny real model, Autodeck trees, and a daemon in a thread."""

import http.client
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from itertools import groupby
from threading import Event
from urllib.parse import urlsplit

import duckdb
import gsw
import numpy as np
import onnx
import zmq
from onnx import TensorProto, helper, numpy_helper
from PIL import Image

from plankwatch.autodeck.frames import frame_line
from plankwatch.autodeck.names import clock_ms_of, frame_log_path, roi_path
from plankwatch.autodeck.tiff import encode_autodeck
from plankwatch.classify.card import METADATA_KEY, ModelCard
from plankwatch.classify.classes import ModelClass
from plankwatch.config import Config
from plankwatch.read.preprocess import Preprocessing
from plankwatch.run.daemon import Daemon
from plankwatch.science.shift import ThresholdLaw
from plankwatch.simulate.tow import rmc_sentence
from plankwatch.store.blocks import HEADER_BYTES, torn_blocks
from plankwatch.store.connections import log_of

COPEPOD, DIATOM, SNOW = (200, 10, 10), (10, 200, 10), (10, 10, 200)
DOUBTFUL_COPEPOD = (110, 100, 10)  # scores 0.731, below the filter
MOMENT = datetime(2021, 6, 10, 12, 30, tzinfo=UTC)  # in d160/h12
PLANKWATCH = [sys.executable, "-m", "plankwatch"]
PATIENCE_S = 60


def colour_graph(gain=0.1):
    """A network whose logits are `gain` times the mean red, green and blue: copepod, diatom and snow."""
    nodes = [
        helper.make_node("Cast", ["pixels"], ["floats"], to=TensorProto.FLOAT),
        helper.make_node("ReduceMean", ["floats"], ["means"], axes=[1, 2], keepdims=0),
        helper.make_node("Mul", ["means", "gain"], ["logits"]),
        helper.make_node("Softmax", ["logits"], ["scores"]),
    ]
    inputs = [
        helper.make_tensor_value_info("pixels", TensorProto.UINT8, ["n", 16, 16, 3]),
        helper.make_tensor_value_info("size_px", TensorProto.FLOAT, ["n", 2]),
    ]
    outputs = [helper.make_tensor_value_info("scores", TensorProto.FLOAT, ["n", 3])]
    graph = helper.make_graph(nodes, "colours", inputs, outputs, [numpy_helper.from_array(np.float32(gain), "gain")])
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)


def write_model(path, gain=0.1, **card_fields):
    model = colour_graph(gain)
    classes = [
        ModelClass(name=name, label=name, living=name != "snow", filter=0.9, training_count=count)
        for name, count in (("copepod", 50), ("diatom", 25), ("snow", 25))
    ]
    card = ModelCard(
        classes=classes, preprocessing=Preprocessing(side_px=16), law=ThresholdLaw(a=2, b=3, least_rois=20)
    )
    helper.set_model_props(model, {METADATA_KEY: card.model_copy(update=card_fields).model_dump_json()})
    onnx.save(model, path)
    return path


def picture(colour=COPEPOD):
    return Image.new("RGB", (30, 20), colour)


def tiff(colour=COPEPOD):
    return encode_autodeck(picture(colour))


def put(path, data=None, written=None):
    """Write a file, a copepod by default, with `written` as its file time."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(tiff() if data is None else data)
    if written:
        os.utime(path, (written.timestamp(), written.timestamp()))
    return path


def put_roi(tow, moment=MOMENT, colour=COPEPOD, index=0):
    """A ROI as Autodeck leaves it during a live tow: its file time agrees with its name."""
    return put(roi_path(tow, moment, index), tiff(colour), moment)


def config_for(rois, model, db, **settings):
    return Config.model_validate({"rois": rois, "model": str(model), "db": db, "http": "off"} | settings)


def rows(db, sql):
    """Through plain DuckDB, as an analyst without Plankwatch would."""
    with duckdb.connect(db, read_only=True) as connection:
        return connection.execute(sql).fetchall()


def rows_after_kill(db, sql):
    """Where the kill has torn a checkpoint, this reads a mended copy, and leaves the file to the daemon."""
    if not (torn := torn_blocks(db)):
        return rows(db, sql)
    with tempfile.TemporaryDirectory() as folder:
        shutil.copy(log_of(db), folder)
        with open(copy := shutil.copy(db, folder), "r+b") as file:
            for start, checksum in torn.items():
                os.pwrite(file.fileno(), checksum, start)
        return rows(copy, sql)


def tear_checkpoint(db, rng):
    """Checkpoint its log, and keep only some of the pages, without the header, as a power cut would."""
    old, log = db.read_bytes(), log_of(db).read_bytes()
    with duckdb.connect(db, config={"storage_compatibility_version": "v1.4.0"}) as sql:
        sql.execute("CHECKPOINT")
    new = db.read_bytes()
    old, new = old.ljust(len(new), b"\0"), new + old[len(new) :]
    log_of(db).write_bytes(log)

    def spoils_a_checksum():
        pages = (rng.choice((old, new))[start : start + 4096] for start in range(HEADER_BYTES, len(old), 4096))
        db.write_bytes(old[:HEADER_BYTES] + b"".join(pages))
        return torn_blocks(db)

    assert any(spoils_a_checksum() for _ in range(50))


@contextmanager
def running(config):
    stop = Event()
    with Daemon(config) as daemon, ThreadPoolExecutor(1) as thread:
        outcome = thread.submit(daemon.run, stop)
        try:
            yield daemon
        finally:
            stop.set()
            outcome.result()


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE_S
    while not (outcome := condition()):
        assert time.monotonic() < deadline, "The condition never came true."
        time.sleep(0.01)
    return outcome


@contextmanager
def subscriber(endpoint, topic=""):
    """Yields a function that returns the next message of a topic that meets a condition.

    Any state may be sent twice, and topics lag behind one another. So say in the condition which state is meant.
    """
    with zmq.Context() as context, context.socket(zmq.SUB) as socket:
        socket.setsockopt(zmq.RCVTIMEO, PATIENCE_S * 1000)
        socket.setsockopt(zmq.LINGER, 0)
        socket.subscribe(topic)
        socket.connect(endpoint)

        def receive(wanted, condition=lambda _: True):
            def next_if_wanted():
                [frame] = socket.recv_multipart()
                name, _, body = frame.decode().partition(" ")
                return name == wanted and condition(message := json.loads(body)) and message

            return wait_until(next_if_wanted)

        yield receive


def ask(daemon, path, body=None, **headers):
    connection = http.client.HTTPConnection("127.0.0.1", urlsplit(daemon.url).port, timeout=60)
    try:
        headers = {name.replace("_", "-"): value for name, value in headers.items()}
        connection.request("GET" if body is None else "POST", path, body and json.dumps(body), headers)
        reply = connection.getresponse()
        return reply.status, reply.read()
    finally:
        connection.close()


def plankwatch(*arguments, expect=0, **options):
    """Run the command line as a user does."""
    done = subprocess.run([*PLANKWATCH, *map(str, arguments)], capture_output=True, text=True, timeout=600, **options)
    assert done.returncode == expect, done.stdout + done.stderr
    assert "Traceback" not in done.stderr
    return done


def at(seconds):
    return MOMENT + timedelta(seconds=seconds)


def put_frames(tow, seconds, depth_m, began=MOMENT):
    """Append a frame at each of `seconds`, at `depth_m(second)` and 12.5 °C. Returns the last frame log."""
    for hour_folder, frames in groupby(seconds, lambda s: roi_path(tow, began + timedelta(seconds=s), 0).parent):
        hour_folder.parent.mkdir(parents=True, exist_ok=True)
        with (path := frame_log_path(hour_folder)).open("a", newline="") as log:
            for second in frames:
                pressure_dbar = gsw.p_from_z(-depth_m(second), 45)
                log.write(frame_line(clock_ms_of(began + timedelta(seconds=second)), [3.5, 12.5, pressure_dbar, 33, 7]))
        os.utime(path, (began.timestamp() + second,) * 2)
    return path


def tenths(start_s, end_s):
    """Ten frames a second. With 100 mL each, a second is a litre."""
    return [tenth / 10 for tenth in range(round(start_s * 10), round(end_s * 10))]


def undulating(second):
    """From 5 to 35 m and back in a minute, never on the edge of a bin."""
    return 35.01 - abs(second % 60 - 30)


def put_track(path, seconds, position):
    path.write_text("".join(rmc_sentence(at(second), *position(second)) for second in seconds))
    return str(path)


def northward(second):
    """At 4 m/s."""
    return 54 + 4 * second / 111_195, 7.0
