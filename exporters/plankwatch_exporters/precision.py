"""A graph with smaller numbers. Its inputs and outputs keep their types."""

import contextlib
import logging
import tempfile
import warnings
from collections.abc import Iterable, Iterator
from pathlib import Path
from types import SimpleNamespace

import onnx

from plankwatch.classify.runtime import ort  # It must be the first import of ONNX Runtime.
from plankwatch.read.preprocess import Batch


def to_fp16(model: onnx.ModelProto) -> onnx.ModelProto:
    from onnxruntime.transformers.float16 import convert_float_to_float16
    from onnxruntime.transformers.onnx_model import OnnxModel

    with _quiet():
        half = OnnxModel(convert_float_to_float16(model, keep_io_types=True))
    half.topological_sort()
    converted: onnx.ModelProto = half.model
    return converted


def to_int8(model: onnx.ModelProto, examples: Iterable[Batch], spared: int = 0) -> onnx.ModelProto:
    """The ranges are fixed from `examples`, so that a picture's scores never depend on the rest of its batch.

    The first `spared` convolutions stay in fp32. They see a small object on a flat background, which 8 bits suit worst.
    """
    from onnxruntime.quantization import QuantType, quantize_static

    feeds = (batch._asdict() for batch in examples)
    with tempfile.TemporaryDirectory() as folder, _quiet():
        _save_folded(model, source := Path(folder, "fp32.onnx"))
        convolutions = [node.name for node in onnx.load(source).graph.node if node.op_type == "Conv"]
        quantize_static(
            source,
            target := Path(folder, "int8.onnx"),
            SimpleNamespace(get_next=lambda: next(feeds, None)),
            op_types_to_quantize=["Conv", "MatMul", "Gemm"],
            nodes_to_exclude=convolutions[:spared],
            per_channel=True,
            reduce_range=True,  # Processors without VNNI overflow on full 8-bit weights, and the ship's may be one.
            activation_type=QuantType.QUInt8,
        )
        return onnx.load(target)


def _save_folded(model: onnx.ModelProto, path: Path) -> None:
    """With batch normalisation inside the convolutions. Otherwise each would leave int8 and come back."""
    for number, node in enumerate(model.graph.node):
        node.name = node.name or f"unnamed{number}"  # The quantiser knows nodes only by name.
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.optimized_model_filepath = str(path)
    ort.InferenceSession(model.SerializeToString(), options, providers=["CPUExecutionProvider"])


@contextlib.contextmanager
def _quiet() -> Iterator[None]:
    """Both converters warn of what might cost accuracy, which the caller measures."""
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(logging.NOTSET)
