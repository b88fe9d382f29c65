"""What is wrong right now. Alarms are logged when they change, and carried by every status message."""

import math
import threading
import time
from collections import deque
from typing import NamedTuple

import structlog

from plankwatch.autodeck import clock
from plankwatch.files import printable

log = structlog.get_logger()
AFTERMATH_S = 3600.0  # how long an alarm about a past event stays up, so that the watch sees it


class AlarmEvent(NamedTuple):
    at_ms: int
    name: str
    active: bool
    message: str


class Alarms:
    """Those of a `parent` outlive these, and are shown with them."""

    def __init__(self, parent: "Alarms | None" = None) -> None:
        self.unrecorded: deque[AlarmEvent] = parent.unrecorded if parent else deque(maxlen=1000)
        self._parent = parent
        self._raised: dict[str, tuple[str, float]] = {}  # with when it lapses, on the monotonic clock
        self._lock = threading.Lock()

    def set(self, name: str, message: str | None, lasting_s: float = math.inf) -> None:
        """Raise or reword the alarm, or clear it with None."""
        with self._lock:
            if message is not None:
                name, message = printable(name), printable(message)
                if name not in self._raised:
                    log.error(f"ALARM: {message}", alarm=name)
                    self.unrecorded.append(AlarmEvent(clock.now_ms(), name, True, message))
                self._raised[name] = message, time.monotonic() + lasting_s
            elif before := self._raised.pop(name := printable(name), None):
                log.info("Alarm cleared", alarm=name)
                self.unrecorded.append(AlarmEvent(clock.now_ms(), name, False, before[0]))

    def clear(self, now: float = math.inf) -> None:
        """Those that have lapsed by `now`, or all."""
        for name, (_, lapses) in list(self._raised.items()):
            if lapses <= now:
                self.set(name, None)

    def current(self) -> dict[str, str]:
        self.clear(time.monotonic())
        inherited = self._parent.current() if self._parent else {}
        with self._lock:
            return inherited | {name: message for name, (message, _) in self._raised.items()}
