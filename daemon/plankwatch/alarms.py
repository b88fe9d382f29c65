"""What is wrong right now. Alarms are logged when they change, and carried by every status message."""

import threading

import structlog

log = structlog.get_logger()


class Alarms:
    def __init__(self) -> None:
        self._raised: dict[str, str] = {}
        self._lock = threading.Lock()

    def set(self, name: str, message: str | None) -> None:
        """Raise or reword the alarm, or clear it with None."""
        with self._lock:
            if message is not None:
                if name not in self._raised:
                    log.error(f"ALARM: {message}", alarm=name)
                self._raised[name] = message
            elif self._raised.pop(name, None):
                log.info("Alarm cleared", alarm=name)

    def current(self) -> dict[str, str]:
        with self._lock:
            return dict(self._raised)
