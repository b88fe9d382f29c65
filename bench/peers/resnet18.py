"""ResNet18 at 180 px, the network of syke-pic."""

import numpy as np
import onnx
from onnx import helper, numpy_helper

SIDE_PX = 180


def resnet18(classes=35):
    rng = np.random.default_rng(0)
    nodes, weights = [], []

    def node(op_type, *inputs, **attributes):
        nodes.append(helper.make_node(op_type, inputs, [f"x{len(nodes)}"], **attributes))
        return nodes[-1].output[0]

    def weight(*shape):
        values = rng.normal(0, np.prod(shape[1:]) ** -0.5, shape).astype(np.float32)
        weights.append(numpy_helper.from_array(values, f"w{len(weights)}"))
        return weights[-1].name

    def conv(x, before, after, kernel, stride):  # Batch normalisation is folded into the bias.
        kernels = weight(after, before, kernel, kernel)
        return node("Conv", x, kernels, weight(after), strides=[stride] * 2, pads=[kernel // 2] * 4)

    x = node("MaxPool", node("Relu", conv("x", 3, 64, 7, 2)), kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    before = 64
    for after in (64, 64, 128, 128, 256, 256, 512, 512):
        stride = after // before
        shortcut = conv(x, before, after, 1, 2) if stride == 2 else x
        x = conv(node("Relu", conv(x, before, after, 3, stride)), after, after, 3, 1)
        x, before = node("Relu", node("Add", x, shortcut)), after
    x = node("Gemm", node("Flatten", node("GlobalAveragePool", x)), weight(classes, 512), transB=1)
    pictures = helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, ["n", 3, SIDE_PX, SIDE_PX])
    logits = helper.make_tensor_value_info(x, onnx.TensorProto.FLOAT, ["n", classes])
    graph = helper.make_graph(nodes, "resnet18", [pictures], [logits], weights)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
