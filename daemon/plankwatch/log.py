"""The daemon's log: one line an event, and no event over and over."""

import logging
import os
import re
import sys
import threading
import time
import traceback
from contextlib import suppress

import structlog
from structlog.typing import EventDict, Processor, WrappedLogger

from plankwatch.options import LogFormat

_BURST = 10
_REFILL_S = 300.0  # for one more line of an event that has used up its burst
_MOST_EVENTS = 1000
_SYSLOG_PRIORITIES = {"critical": 2, "error": 3, "warning": 4, "info": 6, "debug": 7}
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")


class Throttle:
    """An event is its words, or an alarm's name. The next line that passes says how many were held back."""

    def __init__(self) -> None:
        self._events: dict[object, tuple[float, float, int]] = {}  # allowance, when it was that, and lines held back
        self._lock = threading.Lock()

    def __call__(self, _: WrappedLogger, level: str, event: EventDict) -> EventDict:
        key, now = (level, event.get("alarm") or event["event"]), time.monotonic()
        with self._lock:
            allowance, then, held_back = self._events.pop(key, (_BURST, now, 0))
            allowance = min(_BURST, allowance + (now - then) / _REFILL_S)
            self._events[key] = (allowance - 1, now, 0) if allowance >= 1 else (allowance, now, held_back + 1)
            if len(self._events) > _MOST_EVENTS:
                del self._events[next(iter(self._events))]
        if allowance < 1:
            raise structlog.DropEvent
        return {**event, "held_back": held_back} if held_back else event


class _Lines:
    """A log that cannot be written, as on a full disk or a closed terminal, must not stop the work."""

    def __init__(self, to_journal: bool) -> None:
        self._to_journal = to_journal

    def __getattr__(self, level: str) -> object:
        def write(line: str) -> None:
            with suppress(OSError, ValueError):
                sys.stderr.write(f"<{_SYSLOG_PRIORITIES[level]}>{line}\n" if self._to_journal else f"{line}\n")

        return write


class _Libraries(logging.Handler):
    """The web server's complaints, such as of a browser that stalled, would otherwise come as whole tracebacks."""

    def emit(self, record: logging.LogRecord) -> None:
        cause = {}
        if record.exc_info and (error := record.exc_info[1]):
            frames = traceback.extract_tb(error.__traceback__)[-1:]
            cause = {"cause": repr(error), "at": "".join(f"{frame.filename}:{frame.lineno}" for frame in frames)}
        structlog.get_logger().warning(record.getMessage().strip(), library=record.name, **cause)


def start_logging(level: str, form: LogFormat = "text") -> None:
    logging.getLogger().handlers = [_Libraries(logging.WARNING)]
    to_journal = _is_journal()
    text = structlog.dev.ConsoleRenderer(colors=sys.stderr.isatty(), pad_event_to=0, pad_level=False, sort_keys=False)
    render: list[Processor] = [structlog.processors.JSONRenderer()] if form == "json" else [_escape_controls, text]
    stamp = structlog.processors.TimeStamper("%Y-%m-%dT%H:%M:%SZ")
    structlog.configure(
        processors=[Throttle(), structlog.processors.add_log_level, stamp, *render],
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=lambda: _Lines(to_journal),
    )


def one_line(text: str) -> str:
    """File names and garbled feeds must not be able to forge a line or steer a terminal."""
    return _CONTROL.sub(lambda match: " " if match[0] == "\n" else repr(match[0])[1:-1], text)


def _escape_controls(_: WrappedLogger, __: str, event: EventDict) -> EventDict:
    return {key: one_line(value) if isinstance(value, str) else value for key, value in event.items()}


def _is_journal() -> bool:
    """See systemd.exec(5). The journal reads a priority from the start of each line."""
    with suppress(OSError, ValueError):
        status = os.fstat(sys.stderr.fileno())
        return os.environ.get("JOURNAL_STREAM") == f"{status.st_dev}:{status.st_ino}"
    return False
