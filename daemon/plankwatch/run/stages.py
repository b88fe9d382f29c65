"""The threads between the finder and the writer: readers, then scorers."""

import queue
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from plankwatch.classify.model import Model
from plankwatch.config import FileSettings
from plankwatch.find.inbox import Inbox
from plankwatch.find.sighting import Sighting
from plankwatch.read.preprocess import Prepared, preprocess
from plankwatch.read.settle import Unready, examine

_WAIT_S = 0.1  # between looks at the stop flag
_Item = TypeVar("_Item")


class Scored(NamedTuple):
    """One batch for the writer."""

    sightings: Sequence[Sighting]  # of ROIs, in the order of the next two
    sizes_px: Sequence[tuple[int, int]]
    scores: NDArray[np.uint16]
    rejects: Sequence[Sighting] = ()


class Stages:
    """The queues are short, so a fresh file has little ahead of it. Work in them at a stop is found again later."""

    def __init__(
        self,
        model: Model,
        settings: FileSettings,
        inbox: Inbox,
        defer: Callable[[Sequence[Sighting]], None],
        stop: threading.Event,
    ) -> None:
        self.scored: queue.Queue[Scored] = queue.Queue(256)
        self._prepared: queue.Queue[list[tuple[Sighting, Prepared]]] = queue.Queue(2 * model.threads)
        self._model = model
        self._settings = settings
        self._inbox = inbox
        self._defer = defer
        self._stop = stop

    def read(self) -> None:
        no_scores = np.empty((0, len(self._model.card.classes)), np.uint16)
        while not self._stop.is_set():
            whole: list[tuple[Sighting, Prepared]] = []
            waiting: list[Sighting] = []
            rejects: list[Sighting] = []
            for sighting in self._inbox.take(self._model.batch_size, _WAIT_S):
                picture = examine(sighting, self._settings)
                if isinstance(picture, Unready):
                    (waiting if picture is Unready.WAIT else rejects).append(sighting)
                else:
                    whole.append((sighting, preprocess(picture, self._model.card.preprocessing)))
            if waiting:
                self._defer(waiting)
            if whole:
                self._put(self._prepared, whole)
            if rejects:
                self._put(self.scored, Scored((), (), no_scores, rejects))

    def score(self) -> None:
        """Each batch is whatever is waiting. Nothing is held back to fill one."""
        most = self._model.batch_size
        waiting: list[tuple[Sighting, Prepared]] = []
        while not self._stop.is_set():
            with suppress(queue.Empty):
                while len(waiting) < most:
                    waiting += self._prepared.get(block=not waiting, timeout=_WAIT_S)
            if waiting:
                sightings, pictures = zip(*waiting[:most], strict=True)
                del waiting[:most]
                sizes_px = [(picture.width_px, picture.height_px) for picture in pictures]
                self._put(self.scored, Scored(sightings, sizes_px, self._model.score(pictures)))

    def _put(self, destination: queue.Queue[_Item], item: _Item) -> None:
        while not self._stop.is_set():
            with suppress(queue.Full):
                destination.put(item, timeout=_WAIT_S)
                return
