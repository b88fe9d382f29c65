"""File system events. They only make finding quicker: a share sends none, and a burst loses some."""

import os
import threading
from collections.abc import Callable
from pathlib import Path

import structlog
from watchdog.events import (
    DirCreatedEvent,
    DirMovedEvent,
    FileClosedEvent,
    FileCreatedEvent,
    FileMovedEvent,
    FileSystemEvent,
    FileSystemEventHandler,
)
from watchdog.observers import Observer

log = structlog.get_logger()
_WANTED = [FileCreatedEvent, FileClosedEvent, FileMovedEvent, DirCreatedEvent, DirMovedEvent]


class _Forward(FileSystemEventHandler):
    def __init__(self, hint: Callable[[str, bool], None]) -> None:
        self._hint = hint

    def dispatch(self, event: FileSystemEvent) -> None:
        self._hint(os.fsdecode(event.dest_path or event.src_path), isinstance(event, FileClosedEvent))


def watch(root: Path, hint: Callable[[str, bool], None], stop: threading.Event) -> None:
    """Call `hint(path, closed)` for what appears below `root`, until `stop` is set."""
    while not stop.is_set():
        if (watched := _identity(root)) is None:
            stop.wait(1)
            continue
        observer = Observer()
        try:
            observer.schedule(_Forward(hint), str(root), recursive=True, event_filter=_WANTED)
            observer.start()
        except OSError as error:
            log.info("No file events, so scans alone will find new files", cause=error.strerror)
        # A watch dies silently when its folder is replaced or mounted anew.
        while not stop.wait(1) and _identity(root) == watched:
            pass
        observer.stop()
        if observer.is_alive():
            observer.join()


def _identity(root: Path) -> tuple[int, int] | None:
    try:
        status = root.stat()
    except OSError:
        return None
    return status.st_dev, status.st_ino
