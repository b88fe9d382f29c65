"""Faults of the model and the GPU, and a change of model."""

import hashlib
import threading
import time

import onnx
from onnx import helper

import rig
from faults.voyage import key


def gpu_fails(voyage):
    for fault in ("error", "nan"):
        voyage.start("failing_gpu")
        voyage.write(300)
        assert voyage.caught_up()["provider"].startswith("CUDA")
        voyage.flag(fault).touch()
        voyage.write(300)
        assert voyage.recover()["provider"].startswith("CPU")
        assert "Restart" in voyage.alarm("gpu")
        voyage.stop()
        voyage.flag(fault).unlink()
    return "a simulated error, then NaN; the CPU took over"


def nan_scores(voyage):
    """The model gives NaN for white pictures. With a mended one, they are classified after all."""
    model = onnx.load(voyage.model)
    model.graph.node[-1].input[0] = "spoilt"
    nodes = [
        helper.make_node("Constant", [], ["limit"], value_float=250.0),
        helper.make_node("Sub", ["limit", "means"], ["room"]),
        helper.make_node("Sqrt", ["room"], ["root"]),
        helper.make_node("Sub", ["root", "root"], ["zero_or_nan"]),
        helper.make_node("Add", ["logits", "zero_or_nan"], ["spoilt"]),
    ]
    for node in nodes:
        model.graph.node.insert(len(model.graph.node) - 1, node)
    onnx.save(model, voyage.model)
    for _ in range(20):
        voyage.write(20)
        voyage.reasons[key(rig.put(voyage.next_path(), rig.tiff((255, 0, 0))))] = "not probabilities"
    voyage.start()
    assert "rejects" in voyage.recover()["alarms"]["model"]
    voyage.labels |= dict.fromkeys(voyage.reasons, "copepod")
    voyage.reasons.clear()
    rig.write_model(voyage.model)
    voyage.reload()
    voyage.recover("model")
    return "those ROIs were rejects until the model was mended"


def damaged_model(voyage):
    _outlast(voyage, lambda: voyage.model.write_bytes(voyage.model.read_bytes()[:300]), "damaged")


def other_classes(voyage):
    def rename():
        voyage.model.write_bytes(voyage.model.read_bytes().replace(b"diatom", b"medusa"))

    _outlast(voyage, rename, "lacks diatom and adds medusa")


def model_swap(voyage):
    """In the middle of a tow. Afterwards every ROI has the new model's result, and keeps the old one's beside it."""
    voyage.write(voyage.size(20_000, 1000))
    voyage.start()
    before = voyage.caught_up()["classified"]
    done = threading.Event()

    def tow():
        while not done.wait(0.01):
            voyage.write(1)

    (towing := threading.Thread(target=tow)).start()
    voyage.callback(done.set)
    new = hashlib.sha256(rig.write_model(voyage.model, gain=0.2).read_bytes()).hexdigest()
    voyage.reload()
    count, risen, longest_s, until = before, time.monotonic(), 0, None
    while not until or time.monotonic() < until:
        status = voyage.status(lambda status, count=count: status["classified"] != count)
        assert status["classified"] > count
        count, longest_s, risen = status["classified"], max(longest_s, time.monotonic() - risen), time.monotonic()
        until = until or (status["model"] == new and risen + 1)
    done.set()
    towing.join()
    voyage.recover()
    assert voyage.rows("SELECT DISTINCT model FROM rois") == [(new,)]
    assert voyage.rows("SELECT count(*) FROM earlier_rois")[0][0] >= before
    return f"longest wait for a live ROI {longest_s:.1f} s"


def _outlast(voyage, spoil, cause):
    """The model's file is spoilt. The good model goes on, after a reload and after a restart."""
    voyage.start()
    voyage.write(200)
    good = voyage.caught_up()["model"]
    spoil()
    for restart in (False, True):
        if restart:
            voyage.stop()
            voyage.start()
        else:
            voyage.reload()
        assert cause in voyage.alarm("reload")
        voyage.write(200)
        assert voyage.recover()["model"] == good


FAULTS = [gpu_fails, nan_scores, damaged_model, other_classes, model_swap]
