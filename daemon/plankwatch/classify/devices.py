"""Opens a model on the CPU or the GPU, and checks which of them it really got."""

import contextlib
import os
import sys
from pathlib import Path
from typing import Any

from plankwatch.classify.runtime import ort
from plankwatch.model_options import Precision
from plankwatch.options import Device

CPU, CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"
_NVIDIA, _DISPLAY_CONTROLLER = "0x10de", "0x03"


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def worker_threads() -> int:
    """How many should have a batch read and then score it. One more than the cores fills the gaps between the two."""
    return usable_cores() + 1


def gpu_present() -> bool:
    """Whether the computer has an NVIDIA card, with or without a working driver."""
    return any(Path("/dev").glob("nvidia[0-9]*")) or any(
        (device / "vendor").read_text().startswith(_NVIDIA)
        and (device / "class").read_text().startswith(_DISPLAY_CONTROLLER)
        for device in Path("/sys/bus/pci/devices").glob("*")
    )


def tries_gpu(device: Device) -> bool:
    return device == "cuda" or (device == "auto" and gpu_present())


def open_session(model: bytes, provider: str, precision: Precision = "fp32") -> Any:
    """A session on `provider`. ONNX Runtime itself would fall back to the CPU with only a warning."""
    options = ort.SessionOptions()
    options.intra_op_num_threads = 1  # A batch on each core is faster than one batch spread over the cores.
    options.log_severity_level = 3
    if provider not in ort.get_available_providers():
        raise RuntimeError(f"this build of ONNX Runtime has no {provider}")
    settings = {}
    if provider == CUDA:
        # Tensor cores would round fp32 to 10 bits, and so give other scores than the CPU. Only fp16 may have them.
        settings = {"use_tf32": int(precision == "fp16")}
        with contextlib.redirect_stdout(sys.stderr):
            ort.preload_dlls()
    session = ort.InferenceSession(model, options, providers=[(provider, settings)], enable_fallback=0)
    if session.get_providers()[0] != provider:
        raise RuntimeError(f"ONNX Runtime could not start its {provider}")
    return session
