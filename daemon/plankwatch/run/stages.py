"""The threads between the finder and the writer: readers, then scorers."""

import queue
import threading
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from plankwatch.alarms import AFTERMATH_S, Alarms
from plankwatch.errors import UnusableScoresError
from plankwatch.find.inbox import Inbox
from plankwatch.find.sighting import Sighting
from plankwatch.progress import Job, Progress
from plankwatch.read.isolated import Decoder
from plankwatch.read.preprocess import Prepared, preprocess, stack
from plankwatch.read.settle import Unready, examine
from plankwatch.run.setup import Setup
from plankwatch.science.looks import measure_looks
from plankwatch.science.size import measure_sizes, sample_grid

_WAIT_S = 0.1  # between looks at the stop flag
_Item = TypeVar("_Item")
_Whole = list[tuple[Sighting, Prepared, bytes]]


class Scored(NamedTuple):
    """One batch for the writer."""

    sightings: Sequence[Sighting]  # of ROIs, in the order of the next two
    looks: Sequence[Sequence[int]]  # the last six fields of `Classified`
    scores: NDArray[np.uint16]
    rejects: Sequence[Sighting] = ()


class Stages:
    """The queues are short, so a fresh file has little ahead of it. Work in them at a stop is found again later."""

    def __init__(
        self,
        setup: Setup,
        inbox: Inbox,
        defer: Callable[[Sequence[Sighting]], None],
        alarms: Alarms,
        progress: Progress,
    ) -> None:
        self.scored: queue.Queue[Scored] = queue.Queue(256)
        self.is_held = False  # No more files are read while it is.
        self._prepared: queue.Queue[_Whole] = queue.Queue(2 * setup.model.threads)
        self._model = setup.model
        self._root = setup.root
        self._settings = setup.config.files
        self._inbox = inbox
        self._defer = defer
        self._alarms = alarms
        self._progress = progress

    def read(self, stop: threading.Event) -> None:
        with closing(Decoder()) as decoder:
            while not stop.is_set():
                self._progress.beat("read")
                if self.is_held:
                    stop.wait(_WAIT_S)
                else:
                    self._read(self._inbox.take(self._model.batch_size, _WAIT_S), decoder, stop)

    def score(self, stop: threading.Event) -> None:
        """Each batch is whatever is waiting. Nothing is held back to fill one."""
        waiting: _Whole = []
        while not stop.is_set():
            self._progress.beat("score")
            most = self._model.batch_size
            with suppress(queue.Empty):
                while len(waiting) < most:
                    waiting += self._prepared.get(block=not waiting, timeout=_WAIT_S)
            if waiting:
                self._score(waiting[:most], stop)
                del waiting[:most]

    def _read(self, sightings: Sequence[Sighting], decoder: Decoder, stop: threading.Event) -> None:
        whole: _Whole = []
        waiting: list[Sighting] = []
        rejects: list[Sighting] = []
        for sighting in sightings:
            picture = examine(sighting, self._root, decoder, self._settings)
            self._progress.beat("read")
            if isinstance(picture, Unready):
                (waiting if picture is Unready.WAIT else rejects).append(sighting)
            else:
                whole.append((sighting, preprocess(picture, self._model.card.preprocessing), sample_grid(picture)))
        if waiting:
            self._defer(waiting)
        if whole:
            self._put(self._prepared, whole, "read", stop)
        if rejects:
            self._put(self.scored, self._rejection(rejects), "read", stop)

    def _score(self, batch: _Whole, stop: threading.Event) -> None:
        sightings, pictures, grids = zip(*batch, strict=True)
        looks = measure_looks(*stack(pictures, self._model.card.preprocessing))
        looks = np.hstack([looks, measure_sizes(grids, looks[:, 2:])])
        try:
            scored = Scored(sightings, looks.tolist(), self._model.score(pictures))
        except UnusableScoresError as error:
            if len(batch) > 1:  # One picture must not cost its batch.
                for one in batch:
                    self._score([one], stop)
                return
            sightings[0].reason = "the model's scores for it are not probabilities"
            self._alarms.set("model", f"{error} Such ROIs are in `rejects`, until another model is used.", AFTERMATH_S)
            scored = self._rejection(sightings)
        self._put(self.scored, scored, "score", stop)

    def _rejection(self, sightings: Sequence[Sighting]) -> Scored:
        return Scored((), (), np.empty((0, len(self._model.card.classes)), np.uint16), sightings)

    def _put(self, destination: queue.Queue[_Item], item: _Item, job: Job, stop: threading.Event) -> None:
        while not stop.is_set():
            with suppress(queue.Full):
                destination.put(item, timeout=_WAIT_S)
                return
            self._progress.beat(job)  # It is the next stage that is slow.
