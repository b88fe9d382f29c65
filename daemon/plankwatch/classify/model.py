"""A model file, opened and ready to score pictures."""

import hashlib
import time
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from plankwatch.classify import devices
from plankwatch.classify.card import read_card
from plankwatch.classify.gpu import Gpu
from plankwatch.classify.seal import is_intact
from plankwatch.errors import PlankwatchError, UnusableScoresError
from plankwatch.options import Device
from plankwatch.read.preprocess import Batch, blank_batch
from plankwatch.science.filters import quantise

BUILT_IN = {path.stem: path for path in sorted(Path(__file__).parents[1].glob("models/*.onnx"))}
_CPU_RUN = 8  # pictures. More fall out of the processor's cache.
_CPU_BATCH, _CPU_BATCH_S = 64, 0.05  # at most, so that a fresh file has little ahead of it


class Model:
    """`source` is a file or the name of a built-in model. Any number of threads may score at once."""

    def __init__(self, source: str | Path, device: Device = "auto") -> None:
        path = BUILT_IN.get(str(source), Path(source))
        try:
            self.data = data = path.read_bytes()
        except OSError as error:
            raise PlankwatchError(
                f"Cannot read the model {source}: {error.strerror}. Name an .onnx file, or {' or '.join(BUILT_IN)}."
            ) from error
        self.name = path.stem
        self.is_built_in = str(source) in BUILT_IN
        self.sha256 = hashlib.sha256(data).hexdigest()
        try:
            self._on_cpu = devices.open_session(data, devices.CPU)
        except Exception as error:  # ONNX Runtime's errors have no common base.
            raise PlankwatchError(f"{source} is damaged, or not an ONNX model: {error}") from error
        self.card = read_card(metadata := self._on_cpu.get_modelmeta().custom_metadata_map, str(source))
        if not is_intact(data, metadata):
            raise PlankwatchError(f"{source} is damaged: it has changed since it was written. Copy it again.")
        self.gpu_problem: str | None = None
        self._gpu: Gpu | None = None
        self._needs_gpu = device == "cuda"
        self._cpu_batch = 1  # until it is timed
        self._cpu_batch = min(_CPU_BATCH, 1 + int(_CPU_BATCH_S / max(min(self._time_one(), self._time_one()), 1e-6)))
        if devices.tries_gpu(device):
            self._move_to_gpu()
        if self._needs_gpu and self.gpu_problem:
            raise PlankwatchError(f"{self.gpu_problem} Or use --device cpu.")

    @property
    def provider(self) -> str:
        return devices.CUDA if self._gpu else devices.CPU

    @property
    def batch_size(self) -> int:
        """The most pictures that one call should be given."""
        return gpu.batch_size if (gpu := self._gpu) else self._cpu_batch

    def score(self, batch: Batch) -> NDArray[np.uint16]:
        """Every class's score for each picture, as (n, classes)."""
        return quantise(self.probabilities(batch))

    def probabilities(self, batch: Batch) -> NDArray[np.float32]:
        """If the GPU fails on a batch that the CPU can score, the CPU takes over for good."""
        gpu = self._gpu
        try:
            return self._run(gpu, batch)
        except PlankwatchError as error:
            if not gpu:
                raise
            probabilities = self._run(None, batch)
            if self._needs_gpu:
                raise PlankwatchError(str(error)) from error
            # A CUDA error spoils the whole process.
            self._gpu, self.gpu_problem = None, f"{str(error).rstrip('.')}. Restart Plankwatch to try the GPU again."
            return probabilities

    def _run(self, gpu: Gpu | None, batch: Batch) -> NDArray[np.float32]:
        most = gpu.batch_size if gpu else min(_CPU_RUN, self._cpu_batch)
        parts = (batch.take(slice(first, first + most)) for first in range(0, len(batch.pixels), most))
        try:
            probabilities: NDArray[np.float32] = np.concatenate(
                [gpu.run(part) if gpu else self._on_cpu.run(["scores"], part._asdict())[0] for part in parts]
            )
        except Exception as error:
            provider = devices.CUDA if gpu else devices.CPU
            raise PlankwatchError(f"The model {self.name} failed on {provider}: {error}") from error
        expected = (len(batch.pixels), len(self.card.classes))
        if probabilities.shape != expected or not (probabilities.min() >= 0 and probabilities.max() <= 1):
            raise UnusableScoresError(f"The model {self.name} does not give one probability for each of its classes.")
        return probabilities

    def _move_to_gpu(self) -> None:
        try:
            self._run(gpu := Gpu(self.data, self.card), blank_batch(1, self.card.preprocessing))
            self._gpu = gpu
        except Exception as error:
            self.gpu_problem = (
                f"CUDA cannot be used: {str(error).rstrip('.')}. "
                "Check that `nvidia-smi` works and that Plankwatch's `cuda` extra is installed."
            )

    def _time_one(self) -> float:
        """The seconds of CPU time that a picture takes."""
        started = time.thread_time()
        self.probabilities(blank_batch(1, self.card.preprocessing))
        return time.thread_time() - started
