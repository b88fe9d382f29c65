"""A graph with smaller numbers. Its inputs and outputs keep their types."""

import contextlib
import logging
import tempfile
import warnings
from collections.abc import Iterable, Iterator
from pathlib import Path
from types import SimpleNamespace

import onnx

from plankwatch.classify.runtime import ort  # noqa: F401  It must be the first import of ONNX Runtime.
from plankwatch.read.preprocess import Batch


def to_fp16(model: onnx.ModelProto) -> onnx.ModelProto:
    from onnxruntime.transformers.float16 import convert_float_to_float16
    from onnxruntime.transformers.onnx_model import OnnxModel

    with _quiet():
        half = OnnxModel(convert_float_to_float16(model, keep_io_types=True))
    half.topological_sort()
    converted: onnx.ModelProto = half.model
    return converted


def to_int8(model: onnx.ModelProto, examples: Iterable[Batch]) -> onnx.ModelProto:
    """The ranges are fixed from `examples`, so that a picture's scores never depend on the rest of its batch."""
    from onnxruntime.quantization import QuantType, quantize_static

    feeds = (batch._asdict() for batch in examples)
    with tempfile.TemporaryDirectory() as folder, _quiet():
        onnx.save(model, source := Path(folder, "fp32.onnx"))
        quantize_static(
            source,
            target := Path(folder, "int8.onnx"),
            SimpleNamespace(get_next=lambda: next(feeds, None)),
            op_types_to_quantize=["Conv", "MatMul", "Gemm"],
            per_channel=True,
            reduce_range=True,  # Processors without VNNI overflow on full 8-bit weights, and the ship's may be one.
            activation_type=QuantType.QUInt8,
        )
        return onnx.load(target)


@contextlib.contextmanager
def _quiet() -> Iterator[None]:
    """Both converters warn of what might cost accuracy, which the caller measures."""
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(logging.NOTSET)
