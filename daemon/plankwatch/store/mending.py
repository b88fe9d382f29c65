"""Mends what a kill or a power cut has torn: the write-ahead log, or a checkpoint's metadata."""

import os
import re
import shutil
from contextlib import ExitStack, suppress
from pathlib import Path

import duckdb
import structlog

from plankwatch.errors import DatabaseError
from plankwatch.store.blocks import torn_blocks
from plankwatch.store.connections import TornError, log_of, open_for_reading, read_everything
from plankwatch.store.state import aside, state_folder


def make_openable(path: Path, patience_s: float) -> Path | None:
    """Returns the copy of the log that was kept, if it had to be cut. A file past mending is left as it was."""
    with ExitStack() as undo:
        torn = _torn_by_crash(path, patience_s)
        if torn:
            undo.callback(_exchange, path, _exchange(path, torn))
        kept = _cut_log(path, patience_s)
        if torn:
            _verify(path)
            structlog.get_logger().warning("Mended a checkpoint that a crash had cut off. It cost no data.")
        undo.pop_all()
    return kept


def keep_last_log(path: Path) -> Path | None:
    """For when the journal shows that the log was short of something."""
    return _last_log(path).rename(aside(path, log_of(path).name)) if _last_log(path).exists() else None


def _torn_by_crash(path: Path, patience_s: float) -> dict[int, bytes]:
    """A checkpoint removes the log last. So without one, a wrong checksum is real damage, and must stay."""
    if not log_of(path).exists():
        return {}
    with suppress(TornError):  # This waits for other writers. It reads only some of the metadata.
        open_for_reading(path, patience_s).close()
    return torn_blocks(path)


def _exchange(path: Path, pieces: dict[int, bytes]) -> dict[int, bytes]:
    """Write each piece at its place. Returns what was there."""
    with path.open("r+b") as file:
        before = {start: os.pread(file.fileno(), len(piece), start) for start, piece in pieces.items()}
        for start, piece in pieces.items():
            os.pwrite(file.fileno(), piece, start)
        os.fsync(file.fileno())
    return before


def _verify(path: Path) -> None:
    try:
        with open_for_reading(path) as sql:
            read_everything(sql)
    except (duckdb.Error, UnicodeDecodeError) as error:
        raise DatabaseError(f"{path} is damaged, so `plankwatch restore` a backup. ({error})") from error


def _cut_log(path: Path, patience_s: float) -> Path | None:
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
        except TornError as error:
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


def _last_log(path: Path) -> Path:
    return state_folder(path) / "last.wal"
