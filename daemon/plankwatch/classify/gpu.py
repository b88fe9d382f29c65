"""A model on a GPU, which is fast only at batch sizes that never change."""

import threading

import numpy as np
from numpy.typing import NDArray

from plankwatch.classify import devices
from plankwatch.classify.card import ModelCard
from plankwatch.read.preprocess import Batch, blank_batch

_MOST_PICTURES = 256
_MOST_PIXELS = _MOST_PICTURES * 96**2  # so that a network of large pictures fits a small card


class Gpu:
    """A session plans its convolutions anew whenever the size changes. So live files and backlogs have one each."""

    def __init__(self, model: bytes, card: ModelCard) -> None:
        self.batch_size = min(_MOST_PICTURES, _MOST_PIXELS // card.preprocessing.side_px**2)
        precision = card.provenance.precision if card.provenance else "fp32"
        sizes = max(1, self.batch_size // 16), self.batch_size
        self._sessions = {size: devices.open_session(model, devices.CUDA, precision) for size in sizes}
        self._turn = threading.Lock()  # Each run at once would take the card's memory again.
        for size in sizes:
            self.run(blank_batch(size, card.preprocessing))

    def run(self, batch: Batch) -> NDArray[np.float32]:
        """For up to `batch_size` pictures."""
        count = len(batch.pixels)
        size = min(size for size in self._sessions if size >= count)
        padded = batch if size == count else batch.take([row % count for row in range(size)])
        with self._turn:
            probabilities: NDArray[np.float32] = self._sessions[size].run(["scores"], padded._asdict())[0]
        return probabilities[:count]
