"""The threads between the finder and the writer. Each has a batch read, and then scores it."""

import queue
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from operator import attrgetter
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from plankwatch.alarms import AFTERMATH_S, Alarms
from plankwatch.errors import UnusableScoresError
from plankwatch.find.inbox import Inbox
from plankwatch.find.settle import settle
from plankwatch.find.sighting import Sighting
from plankwatch.progress import Progress
from plankwatch.read.haul import Haul
from plankwatch.read.readers import Readers
from plankwatch.run.setup import Setup

_WAIT_S = 1.0  # between signs of life
_NOTHING = np.empty((0, 0), np.uint16)


class Scored(NamedTuple):
    """One batch for the writer: ROIs, or else rejects."""

    sightings: Sequence[Sighting] = ()  # in the order of the next two
    measures: NDArray[np.integer] = _NOTHING
    scores: NDArray[np.uint16] = _NOTHING
    rejects: Sequence[Sighting] = ()


class Workers:
    """A fresh file has one batch ahead of it at most. Work that is in hand at a stop is found again later."""

    def __init__(
        self,
        setup: Setup,
        inbox: Inbox,
        defer: Callable[[Sequence[Sighting]], None],
        alarms: Alarms,
        progress: Progress,
    ) -> None:
        self.scored: queue.Queue[Scored] = queue.Queue(256)
        self._model = setup.model
        self._settings = setup.config.files
        self._inbox = inbox
        self._defer = defer
        self._alarms = alarms
        self._progress = progress

    def run(self, readers: Readers, stop: threading.Event) -> None:
        """Each batch is whatever is waiting. Nothing is held back to fill one."""
        while not stop.is_set():
            self._progress.beat("read")
            taken = self._inbox.take(self._model.batch_size, _WAIT_S)
            self._reject([sighting for sighting in taken if sighting.reason], stop)
            closed = {sighting for sighting in taken if sighting.closed}  # from before the read
            for sightings, haul in readers.read([s for s in taken if not s.reason], attrgetter("path")):
                self._progress.beat("score")
                self._work_on(sightings, haul, closed, stop)
                self._progress.beat("read")

    def end_waits(self, readers: Readers, stop: threading.Event) -> None:
        """At the stop, for the workers and the writer."""
        stop.wait()
        readers.close()
        self._inbox.close()
        with suppress(queue.Full):
            self.scored.put_nowait(Scored())

    def _work_on(self, sightings: Sequence[Sighting], haul: Haul, closed: set[Sighting], stop: threading.Event) -> None:
        sorted_out: dict[str, list[Sighting]] = {"whole": [], "wait": [], "reject": []}
        rows: dict[Sighting, int] = {}  # of the haul's pictures
        for sighting, reading in zip(sightings, haul.readings, strict=True):
            sorted_out[settle(sighting, reading, sighting in closed, self._settings)].append(sighting)
            if not reading.problem:
                rows[sighting] = len(rows)
        if sorted_out["wait"]:
            self._defer(sorted_out["wait"])
        if whole := sorted_out["whole"]:
            self._score(whole, haul.only([rows[sighting] for sighting in whole]), stop)
        self._reject(sorted_out["reject"], stop)

    def _score(self, sightings: Sequence[Sighting], haul: Haul, stop: threading.Event) -> None:
        try:
            self._put(Scored(sightings, haul.measures, self._model.score(haul.pictures)), stop)
        except UnusableScoresError as error:
            if len(sightings) > 1:  # One picture must not cost its batch.
                for row, sighting in enumerate(sightings):
                    self._score([sighting], haul.only([row]), stop)
                return
            sightings[0].reason = "the model's scores for it are not probabilities"
            self._alarms.set("model", f"{error} Such ROIs are in `rejects`, until another model is used.", AFTERMATH_S)
            self._reject(sightings, stop)

    def _reject(self, sightings: Sequence[Sighting], stop: threading.Event) -> None:
        if sightings:
            self._put(Scored(rejects=sightings), stop)

    def _put(self, scored: Scored, stop: threading.Event) -> None:
        while not stop.is_set():
            with suppress(queue.Full):
                self.scored.put(scored, timeout=_WAIT_S)
                return
            self._progress.beat("score")  # It is the writer that is slow.
