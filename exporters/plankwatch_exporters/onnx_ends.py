"""Changes what goes into a graph and what comes out, and leaves the network between as it is."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

from plankwatch_exporters.onnx_graph import drop_unused

_SHARPNESS = "inverse_temperature"


def with_scores(logits: onnx.ModelProto, temperature: float) -> onnx.ModelProto:
    """A copy that gives `scores`: the softmax of the logits over the temperature."""
    model = _copy(logits)
    nodes = [
        helper.make_node("Mul", [model.graph.output[0].name, _SHARPNESS], ["tempered_logits"]),
        helper.make_node("Softmax", ["tempered_logits"], ["scores"], axis=1),
    ]
    _append(model.graph, nodes, {_SHARPNESS: np.float32(1 / temperature)})
    return model


def with_logits(scores: onnx.ModelProto) -> onnx.ModelProto:
    """A copy that gives logits in place of probabilities, without any temperature that `with_scores` added."""
    model = _copy(scores)
    makers = {name: node for node in model.graph.node for name in node.output}
    last = makers[model.graph.output[0].name]
    while last.op_type == "Identity":
        last = makers[last.input[0]]
    if last.op_type != "Softmax":
        _rename(model.graph, model.graph.output[0].name, "probabilities")
        nodes = [
            helper.make_node("Max", ["probabilities", "least_probability"], ["positive_probabilities"]),
            helper.make_node("Log", ["positive_probabilities"], ["log_probabilities"]),
        ]
        _append(model.graph, nodes, {"least_probability": np.float32(1e-30)})
        return model
    before = makers[last.input[0]]
    model.graph.output[0].name = before.input[0] if _SHARPNESS in before.input else last.input[0]
    drop_unused(model.graph)
    return model


def with_our_inputs(
    foreign: onnx.ModelProto, side_px: int, matrix: NDArray[np.float32], offset: NDArray[np.float32], planar: bool
) -> onnx.ModelProto:
    """A copy that takes `pixels` and `size_px`, and maps the colours for the graph's one input.

    `planar` is for a graph that wants (n, channels, height, width). Only the first output is kept.
    """
    model = _copy(foreign)
    del model.graph.output[1:]
    del model.graph.value_info[:]
    del model.metadata_props[:]
    model = onnx.compose.add_prefix(model, "adopted/")
    model.ir_version = max(model.ir_version, 4)  # Before that, weights had to be listed as inputs.
    graph, own = model.graph, picture_inputs(model)[0]
    nodes = [
        helper.make_node("Cast", ["pixels"], ["values"], to=TensorProto.FLOAT),
        helper.make_node("MatMul", ["values", "colour_matrix"], ["mapped"]),
        helper.make_node("Add", ["mapped", "colour_offset"], ["scaled"]),
        helper.make_node("Transpose", ["scaled"], ["arranged"], perm=(0, 3, 1, 2) if planar else (0, 1, 2, 3)),
        helper.make_node("Cast", ["arranged"], [own.name], to=own.type.tensor_type.elem_type),
        *graph.node,
    ]
    del graph.node[:]
    graph.node.extend(nodes)
    del graph.input[:]
    graph.input.append(helper.make_tensor_value_info("pixels", TensorProto.UINT8, ["batch", side_px, side_px, 3]))
    graph.input.append(helper.make_tensor_value_info("size_px", TensorProto.FLOAT, ["batch", 2]))
    answers = helper.make_node("Cast", [graph.output[0].name], ["answers"], to=TensorProto.FLOAT)
    if graph.output[0].type.tensor_type.elem_type == TensorProto.FLOAT:
        answers = helper.make_node("Identity", answers.input, answers.output)
    _append(graph, [answers], {"colour_matrix": matrix, "colour_offset": np.tile(offset, (side_px, 1))})
    return model


def picture_inputs(model: onnx.ModelProto) -> list[onnx.ValueInfoProto]:
    """The inputs that are not weights."""
    weights = {tensor.name for tensor in model.graph.initializer}
    return [value for value in model.graph.input if value.name not in weights]


def _append(graph: onnx.GraphProto, nodes: Sequence[onnx.NodeProto], constants: dict[str, Any]) -> None:
    """The last node's result becomes the only output."""
    graph.node.extend(nodes)
    graph.initializer.extend(numpy_helper.from_array(np.asarray(value), name) for name, value in constants.items())
    del graph.output[:]
    graph.output.append(helper.make_tensor_value_info(nodes[-1].output[0], TensorProto.FLOAT, ["batch", "classes"]))


def _rename(graph: onnx.GraphProto, old: str, new: str) -> None:
    for node in graph.node:
        for names in (node.input, node.output):
            names[:] = [new if name == old else name for name in names]


def _copy(model: onnx.ModelProto) -> onnx.ModelProto:
    copy = onnx.ModelProto()
    copy.CopyFrom(model)
    return copy
