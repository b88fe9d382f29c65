"""Rewrites what tf2onnx spells out into forms that ONNX Runtime can fuse with its convolutions."""

import numpy as np
import onnx
from onnx import helper, numpy_helper, shape_inference


def tidy_graph(model: onnx.ModelProto) -> onnx.ModelProto:
    """The same function with fewer nodes."""
    for value in (*model.graph.input, *model.graph.output):
        value.type.tensor_type.shape.dim[0].dim_param = "batch"
    model = shape_inference.infer_shapes(model)
    _fuse_hard_sigmoids(model.graph)
    _bypass_idle_reshapes(model.graph)
    del model.graph.value_info[:]
    _drop_unused(model.graph)
    onnx.checker.check_model(model)
    return model


def _fuse_hard_sigmoids(graph: onnx.GraphProto) -> None:
    """clip(x + 3, 0, 6) / 6 is one operator."""
    constants = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
    makers = {node.output[0]: node for node in graph.node}

    def operand(name: str, op_type: str, *values: float) -> str:
        """The x for which `name` is op_type(x, *values), or nothing."""
        node = makers.get(name)
        if node is None or node.op_type != op_type or len(node.input) != len(values) + 1:
            return ""
        pairs = zip(node.input[1:], values, strict=True)
        return node.input[0] if all(np.allclose(constants.get(key, np.nan), value) for key, value in pairs) else ""

    for node in graph.node:
        if x := operand(operand(operand(node.output[0], "Mul", 1 / 6), "Clip", 0, 6), "Add", 3):
            node.CopyFrom(helper.make_node("HardSigmoid", [x], list(node.output), node.name, alpha=1 / 6, beta=0.5))


def _bypass_idle_reshapes(graph: onnx.GraphProto) -> None:
    shapes = {value.name: [d.dim_value for d in value.type.tensor_type.shape.dim[1:]] for value in graph.value_info}
    same: dict[str, str] = {}
    for node in graph.node:
        node.input[:] = [same.get(name, name) for name in node.input]
        if node.op_type == "Reshape":
            shape = shapes.get(node.input[0])
            if shape and all(shape) and shape == shapes.get(node.output[0]):
                same[node.output[0]] = node.input[0]


def _drop_unused(graph: onnx.GraphProto) -> None:
    needed = {value.name for value in graph.output}
    for index in reversed(range(len(graph.node))):
        if needed.isdisjoint(graph.node[index].output):
            del graph.node[index]
        else:
            needed.update(graph.node[index].input)
    for index in reversed(range(len(graph.initializer))):
        if graph.initializer[index].name not in needed:
            del graph.initializer[index]
