"""The files waiting to be read, fresh ones ahead of the backlog."""

import threading
from collections import deque
from collections.abc import Sequence

from plankwatch.find.sighting import Sighting

FRESH_LIMIT = 1000  # More than this at once is a backlog in its own right.
BACKLOG_LIMIT = 200_000


class Inbox:
    def __init__(self) -> None:
        self._fresh: deque[Sighting] = deque()
        self._backlog: deque[Sighting] = deque()
        self._filled = threading.Condition()
        self._is_closed = False
        self._is_held = False

    def __len__(self) -> int:
        return len(self._fresh) + len(self._backlog)

    def put(self, sightings: Sequence[Sighting]) -> list[Sighting]:
        """Returns those that no longer fit. They are still on disk, and must be found again."""
        with self._filled:
            for sighting in sightings:
                (self._backlog if sighting.appeared_ms is None else self._fresh).append(sighting)
            while len(self._fresh) > FRESH_LIMIT:
                self._backlog.appendleft(self._fresh.popleft())
            self._filled.notify(len(sightings))
            return [self._backlog.pop() for _ in range(len(self._backlog) - BACKLOG_LIMIT)]

    def take(self, most: int, timeout_s: float) -> list[Sighting]:
        """Whatever is waiting, up to `most`, the newest fresh file first. Waits only if there is none to take."""
        with self._filled:
            self._filled.wait_for(lambda: (len(self) and not self._is_held) or self._is_closed, timeout_s)
            if self._is_held:
                return []
            taken = [self._fresh.pop() for _ in range(min(most, len(self._fresh)))]
            return taken + [self._backlog.popleft() for _ in range(min(most - len(taken), len(self._backlog)))]

    def hold(self, is_held: bool) -> None:
        """While it is held, nothing is taken, even by those who were already waiting."""
        with self._filled:
            self._is_held = is_held
            self._filled.notify(len(self))

    def close(self) -> None:
        """Nobody waits any longer."""
        with self._filled:
            self._is_closed = True
            self._filled.notify_all()
