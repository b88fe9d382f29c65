"""When each working thread last came round its loop."""

import threading
import time
from typing import Literal

Job = Literal["find", "read", "logs", "score", "write", "survey"]
ON_SHARES: tuple[Job, ...] = ("find", "read", "logs")


class Progress:
    def __init__(self) -> None:
        self._beats: dict[int, tuple[float, Job]] = {}

    def beat(self, job: Job) -> None:
        """This thread has finished a piece of work, or has found none to do, and turns to `job`."""
        self._beats[threading.get_ident()] = time.monotonic(), job

    def ages_s(self) -> dict[Job, float]:
        """For each job, how long its slowest thread has been silent."""
        now = time.monotonic()
        return {job: now - beat for beat, job in sorted(self._beats.copy().values(), reverse=True)}
