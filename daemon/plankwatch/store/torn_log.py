"""Mends a write-ahead log that a power cut has torn."""

import os
import re
import shutil
from contextlib import suppress
from pathlib import Path

from plankwatch.errors import DatabaseError
from plankwatch.store.connections import TornLogError, log_of, open_for_reading
from plankwatch.store.state import aside, state_folder


def make_openable(path: Path, patience_s: float) -> Path | None:
    """Cut the log back to its last whole transaction if DuckDB refuses it. Returns the copy that was kept if so.

    DuckDB drops some kinds of torn log without a word, so every log that a crash left is copied first.
    """
    log, kept = log_of(path), None
    with suppress(OSError):  # There is none, or no room for it.
        shutil.copyfile(log, _last_log(path))
    while True:
        try:
            open_for_reading(path, patience_s).close()
            return kept
        except TornLogError as error:
            if not log.exists():
                raise
            kept = kept or Path(shutil.copyfile(log, aside(path, log.name)))
            place = re.search(r"byte position (\d+)", str(error))
            if place and int(place[1]) < log.stat().st_size:
                os.truncate(log, int(place[1]))
            else:
                log.unlink()
        except DatabaseError:
            if kept:  # It is not ours to mend after all.
                shutil.move(kept, log)
            raise


def keep_last_log(path: Path) -> Path | None:
    """For when the journal shows that the log was short of something."""
    return _last_log(path).rename(aside(path, log_of(path).name)) if _last_log(path).exists() else None


def _last_log(path: Path) -> Path:
    return state_folder(path) / "last.wal"
