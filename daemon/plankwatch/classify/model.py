"""A model file, opened and ready to score pictures."""

import hashlib
import threading
import time
from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from plankwatch.classify import devices
from plankwatch.classify.card import read_card
from plankwatch.classify.seal import is_intact
from plankwatch.errors import PlankwatchError, UnusableScoresError
from plankwatch.options import Device
from plankwatch.read.preprocess import Batch, blank_batch
from plankwatch.science.filters import quantise

BUILT_IN = {path.stem: path for path in sorted(Path(__file__).parents[1].glob("models/*.onnx"))}
_CPU_RUN = 8  # pictures. More fall out of the processor's cache.
_CPU_BATCH, _CPU_BATCH_S = 64, 0.05  # at most, so that a fresh file has little ahead of it
_CUDA_BATCHES = (1, 8, 32, 128)  # Each new size stalls a GPU, so batches are padded to sizes that it has seen.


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
            self._session = self._on_cpu = devices.open_session(data, devices.CPU)
        except Exception as error:  # ONNX Runtime's errors have no common base.
            raise PlankwatchError(f"{source} is damaged, or not an ONNX model: {error}") from error
        self.card = read_card(metadata := self._session.get_modelmeta().custom_metadata_map, str(source))
        if not is_intact(data, metadata):
            raise PlankwatchError(f"{source} is damaged: it has changed since it was written. Copy it again.")
        self.gpu_problem: str | None = None
        self._padded_sizes: Sequence[int] = ()
        self._needs_gpu = device == "cuda"
        self._gpu_turn = threading.Lock()
        self._cpu_batch = min(_CPU_BATCH, 1 + int(_CPU_BATCH_S / max(min(self._warm_up(1), self._warm_up(1)), 1e-6)))
        if device == "cuda" or (device == "auto" and devices.gpu_present()):
            self._move_to_gpu()
        if self._needs_gpu and self.gpu_problem:
            raise PlankwatchError(f"{self.gpu_problem} Or use --device cpu.")

    @property
    def provider(self) -> str:
        return str(self._session.get_providers()[0])

    @property
    def batch_size(self) -> int:
        """The most pictures that one call should be given."""
        return max(self._padded_sizes, default=self._cpu_batch)

    def score(self, batch: Batch) -> NDArray[np.uint16]:
        """Every class's score for each picture, as (n, classes)."""
        most = max(self._padded_sizes, default=min(_CPU_RUN, self._cpu_batch))
        runs = (batch.take(slice(first, first + most)) for first in range(0, len(batch.pixels), most))
        return quantise(np.concatenate([self.probabilities(self._padded(run))[: len(run.pixels)] for run in runs]))

    def probabilities(self, batch: Batch) -> NDArray[np.float32]:
        """If the GPU fails on a batch that the CPU can score, the CPU takes over for good."""
        session = self._session
        try:
            return self._run(session, batch)
        except PlankwatchError as error:
            if session is self._on_cpu:
                raise
            probabilities = self._run(self._on_cpu, batch)
            if self._needs_gpu:
                raise PlankwatchError(str(error)) from error
            # A CUDA error spoils the whole process.
            self._leave_gpu(f"{str(error).rstrip('.')}. Restart Plankwatch to try the GPU again.")
            return probabilities

    def _run(self, session: Any, batch: Batch) -> NDArray[np.float32]:
        try:
            with nullcontext() if session is self._on_cpu else self._gpu_turn:
                probabilities: NDArray[np.float32] = session.run(["scores"], batch._asdict())[0]
        except Exception as error:
            raise PlankwatchError(f"The model {self.name} failed on {session.get_providers()[0]}: {error}") from error
        expected = (len(batch.pixels), len(self.card.classes))
        if probabilities.shape != expected or not (probabilities.min() >= 0 and probabilities.max() <= 1):
            raise UnusableScoresError(f"The model {self.name} does not give one probability for each of its classes.")
        return probabilities

    def _move_to_gpu(self) -> None:
        try:
            self._session, self._padded_sizes = devices.open_session(self.data, devices.CUDA), _CUDA_BATCHES
            for size in _CUDA_BATCHES:
                self._warm_up(size)
        except Exception as error:
            self._leave_gpu(
                f"CUDA cannot be used: {str(error).rstrip('.')}. "
                "Check that `nvidia-smi` works and that Plankwatch's `cuda` extra is installed."
            )

    def _leave_gpu(self, problem: str) -> None:
        self._session, self._padded_sizes, self.gpu_problem = self._on_cpu, (), problem

    def _padded(self, batch: Batch) -> Batch:
        count = len(batch.pixels)
        size = next((size for size in self._padded_sizes if size >= count), count)
        return batch if size == count else batch.take([row % count for row in range(size)])

    def _warm_up(self, size: int) -> float:
        """Returns the seconds of CPU time that it took."""
        started = time.thread_time()
        self.probabilities(blank_batch(size, self.card.preprocessing))
        return time.thread_time() - started
