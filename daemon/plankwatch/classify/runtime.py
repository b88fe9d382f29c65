"""Imports ONNX Runtime with its telemetry off, which only a variable set before the import does."""

import os

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnxruntime as ort

__all__ = ["ort"]
