"""Threads that stop together."""

import threading
import time
from collections.abc import Callable, Iterable

Job = Callable[[threading.Event], object]
_JOIN_S = 5.0  # A thread that hangs on a dead share is left behind after this.


class Crew:
    """Each job runs until `stop` is set. One that fails sets it."""

    def __init__(self, stop: threading.Event) -> None:
        self.stop = stop
        self._failures: list[BaseException] = []
        self._threads: list[threading.Thread] = []

    def start(self, jobs: Iterable[Job]) -> None:
        for job in jobs:
            self._threads.append(threading.Thread(target=self.do, args=[job], daemon=True))
            self._threads[-1].start()

    def do(self, job: Job) -> None:
        """Run it in this thread."""
        try:
            job(self.stop)
        except BaseException as error:
            self._failures.append(error)
            self.stop.set()

    def join(self) -> None:
        self.stop.set()
        deadline = time.monotonic() + _JOIN_S
        for thread in self._threads:
            thread.join(max(0, deadline - time.monotonic()))

    def raise_failure(self) -> None:
        """The first, since later ones follow from it."""
        if self._failures:
            raise self._failures[0]
