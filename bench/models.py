"""Models that differ from the default one only in what a benchmark varies."""

import numpy as np
import onnx
from onnx import helper, numpy_helper

from plankwatch.classify.model import BUILT_IN, Model
from plankwatch_exporters.onnx_ends import with_logits, with_scores
from plankwatch_exporters.onnx_graph import drop_unused
from plankwatch_training.finish import write_with_card


def write_wide_model(path, classes=120):
    """With a random last layer, whose answers are spread over many classes."""
    card = Model("zoolake").card
    named = [card.classes[0].model_copy(update={"name": f"c{n}", "label": f"c{n}"}) for n in range(classes)]
    wide = card.model_copy(update={"classes": named, "validation": None, "calibration": None})
    _write(path, wide, None, np.random.default_rng(0).normal(0, 0.7, (len(card.classes), classes)))


def write_free_model(path):
    """It takes the pictures, and answers from their sizes alone."""
    card = Model("zoolake").card
    _write(path, card, "size_px", np.random.default_rng(0).normal(0, 0.05, (2, len(card.classes))))


def write_foreign_model(path):
    """The demo network as another tool would give it: floats in, no sizes and no card. Returns its classes."""
    graph = (model := onnx.load(BUILT_IN["demo"])).graph
    card, nodes = Model("demo").card, list(graph.node)
    shape = ["n", card.preprocessing.side_px, card.preprocessing.side_px, 3]
    del graph.input[:], graph.node[:], model.metadata_props[:]
    graph.input.append(helper.make_tensor_value_info("floats", onnx.TensorProto.FLOAT, shape))
    graph.initializer.append(numpy_helper.from_array(np.full((1, 2), 100, np.float32), "usual_px"))
    graph.initializer.append(numpy_helper.from_array(np.array([2]), "two"))
    graph.node.append(helper.make_node("Cast", ["floats"], ["pixels"], to=onnx.TensorProto.UINT8))
    graph.node.append(helper.make_node("Shape", ["floats"], ["count"], end=1))
    graph.node.append(helper.make_node("Concat", ["count", "two"], ["sizes_shape"], axis=0))
    graph.node.extend([helper.make_node("Expand", ["usual_px", "sizes_shape"], ["size_px"]), *nodes])
    onnx.save(model, path)
    return [c.name for c in card.classes]


def _write(path, card, source, mixing):
    graph = (model := with_logits(onnx.load(BUILT_IN["zoolake"]))).graph
    graph.initializer.append(numpy_helper.from_array(mixing.astype(np.float32), "mixing"))
    graph.node.append(helper.make_node("MatMul", [source or graph.output[0].name, "mixing"], ["mixed"]))
    graph.output[0].name = "mixed"
    drop_unused(graph)
    write_with_card(with_scores(model, 1), card, path)
