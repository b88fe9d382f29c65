"""Rewrites what tf2onnx spells out into forms that ONNX Runtime can fuse with its convolutions."""

from collections.abc import Iterator, Mapping

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper, shape_inference


def tidy_graph(model: onnx.ModelProto, weights: Mapping[str, NDArray[np.float32]]) -> onnx.ModelProto:
    """The same function with fewer nodes, and with `weights` in place of the inputs of those names."""
    for value in (value for value in (*model.graph.input, *model.graph.output) if value.name not in weights):
        value.type.tensor_type.shape.dim[0].dim_param = "batch"
    model = shape_inference.infer_shapes(model)
    _fuse_hard_sigmoids(model.graph)
    _fuse_layer_normalisations(model.graph)
    _bypass_idle_reshapes(model.graph)
    _widen_colour_constants(model.graph)
    del model.graph.value_info[:]
    drop_unused(model.graph)
    onnx.checker.check_model(model)
    _bind(model.graph, weights)
    return model


def _bind(graph: onnx.GraphProto, weights: Mapping[str, NDArray[np.float32]]) -> None:
    """Weights are stored as their operators want them, and not rearranged each time that the model is opened."""
    known = dict(weights)
    shapes = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer if len(tensor.dims) == 1}
    for node in [node for node in graph.node if node.op_type in ("Transpose", "Reshape")]:
        if node.input[0] in known and node.op_type == "Transpose":
            known[node.output[0]] = known[node.input[0]].transpose(helper.get_node_attr_value(node, "perm"))
        elif node.input[0] in known and node.input[1] in shapes:
            known[node.output[0]] = known[node.input[0]].reshape(shapes[node.input[1]])
    for index in reversed(range(len(graph.node))):
        if graph.node[index].output[0] in known:
            del graph.node[index]
    for value in [value for value in graph.input if value.name in weights]:
        graph.input.remove(value)
    drop_unused(graph)
    used = {name for node in graph.node for name in _names_read(node)}
    graph.initializer.extend(numpy_helper.from_array(array, name) for name, array in known.items() if name in used)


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


def _fuse_layer_normalisations(graph: onnx.GraphProto) -> None:
    """Keras spells one out in 15 operators, whose squares would also overflow in fp16."""
    constants = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
    makers = {node.output[0]: node for node in graph.node}

    def follow(name: str, *path: tuple[str, int]) -> str:
        """Walks back through operators, each time to the input of that number. Empty if the graph differs."""
        for op_type, number in path:
            name = makers[name].input[number] if name in makers and makers[name].op_type == op_type else ""
        return name

    for node in graph.node:
        centred = follow(node.output[0], ("Add", 0), ("Mul", 0))
        factor = follow(node.output[0], ("Add", 0), ("Mul", 1))
        padded = follow(factor, ("Mul", 0), ("Reciprocal", 0), ("Sqrt", 0))
        squares = follow(padded, ("Add", 0), ("Max", 0), ("Sub", 0), ("ReduceMean", 0))
        x, mean = follow(centred, ("Sub", 0)), follow(centred, ("Sub", 1))
        if not x or follow(mean, ("ReduceMean", 0)) != x or follow(squares, ("Mul", 0)) != centred:
            continue
        epsilon, gamma, beta = follow(padded, ("Add", 1)), follow(factor, ("Mul", 1)), node.input[1]
        axes = helper.get_node_attr_value(makers[mean], "axes")
        if {epsilon, gamma, beta} <= constants.keys() and len(axes) == constants[gamma].ndim == 1:
            fused = helper.make_node(
                "LayerNormalization", [x, gamma, beta], node.output, epsilon=constants[epsilon].item()
            )
            node.CopyFrom(fused)


def _widen_colour_constants(graph: onnx.GraphProto) -> None:
    """ONNX Runtime loops over what is broadcast, so scaling three colours at a time costs as much as a small network.

    A constant that is as long as a row of the picture gives the same numbers.
    """
    shapes = _shapes_in_batch(graph)
    colours = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer if tensor.dims == [3]}
    for node in (node for node in graph.node if node.op_type in ("Add", "Sub", "Mul", "Div")):
        shape = shapes.get(node.output[0], [])
        if node.input[1] in colours and len(shape) == 3 and all(shape):
            row, node.input[1] = np.tile(colours[node.input[1]], (shape[1], 1)), f"{node.output[0]}/row"
            graph.initializer.append(numpy_helper.from_array(row, node.input[1]))


def _shapes_in_batch(graph: onnx.GraphProto) -> dict[str, list[int]]:
    """A length that is not known is 0."""
    return {value.name: [d.dim_value for d in value.type.tensor_type.shape.dim[1:]] for value in graph.value_info}


def _bypass_idle_reshapes(graph: onnx.GraphProto) -> None:
    shapes = _shapes_in_batch(graph)
    same: dict[str, str] = {}
    for node in graph.node:
        node.input[:] = [same.get(name, name) for name in node.input]
        if node.op_type == "Reshape":
            shape = shapes.get(node.input[0])
            if shape and all(shape) and shape == shapes.get(node.output[0]):
                same[node.output[0]] = node.input[0]


def drop_unused(graph: onnx.GraphProto) -> None:
    needed = {value.name for value in graph.output}
    for index in reversed(range(len(graph.node))):
        if needed.isdisjoint(graph.node[index].output):
            del graph.node[index]
        else:
            needed.update(_names_read(graph.node[index]))
    for index in reversed(range(len(graph.initializer))):
        if graph.initializer[index].name not in needed:
            del graph.initializer[index]


def _names_read(node: onnx.NodeProto) -> Iterator[str]:
    """Its inputs, and those of the branches inside it."""
    yield from node.input
    for inner in (inner for attribute in node.attribute for inner in attribute.g.node):
        yield from _names_read(inner)
