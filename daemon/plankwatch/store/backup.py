"""Consistent copies of a database, whether or not a daemon is writing it.

Never call these in the daemon's own process: closing any descriptor of the file there would drop DuckDB's lock.
"""

import glob
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

import duckdb

from plankwatch.errors import DatabaseError, DatabaseInUseError, PlankwatchError
from plankwatch.files import draft_of, free_bytes, remove_drafts
from plankwatch.store.blocks import HEADER_BYTES, torn_blocks
from plankwatch.store.connections import log_of, open_for_reading, open_for_writing, read_everything
from plankwatch.store.state import aside, sole_use

_TRIES = 10
_OVERTAKEN = "it was being checkpointed at every try. Try again when the backlog is done"
_ROOM_TO_LEAVE_BYTES = 500e6  # A copy must never be what fills the disk of the daemon.


class Backup(NamedTuple):
    path: Path
    rois: int


def back_up(database: Path, folder: Path, keep: int) -> Backup:
    """Add a dated and verified copy to `folder`, then remove all but the newest `keep` of this database."""
    if not database.is_file():
        raise DatabaseError(f"There is no database at {database}.")
    remove_drafts(folder, f"{glob.escape(database.stem)}-*.duckdb")
    _require_room(database, folder, "Make room, or name another disk")
    with draft_of(path := folder / f"{database.stem}-{datetime.now(UTC):%Y%m%dT%H%M%SZ}.duckdb") as draft:
        identity, rois = _copy(database, draft)
    # By their content and not by their names, since the clock may have jumped, or the cruise may be another.
    earlier = [(other, _progress(other, identity)) for other in _dated_copies(database, folder) if other != path]
    newest_first = sorted(((progress, other) for other, progress in earlier if progress), reverse=True)
    for _, other in newest_first[keep - 1 :]:
        other.unlink()
    return Backup(path, rois)


def restore(backup: Path, database: Path) -> tuple[int, Path | None]:
    """Put a backup in the database's place. Returns its ROIs, and where the file that was there is kept."""
    if database.exists() and backup.exists() and backup.samefile(database):
        raise PlankwatchError(f"{backup} is the database itself. Name a backup.")
    with sole_use(database, patience_s=0), draft_of(database, overwrite=True) as draft:
        open_for_reading(backup).close()
        _, rois = _copy(backup, draft)
        kept = aside(database, database.name)
        with suppress(FileNotFoundError):
            log_of(database).rename(log_of(kept))
        return rois, database.rename(kept) if database.exists() else None


@contextmanager
def readable(database: Path) -> Iterator[Path]:
    """The file itself, held against writers. Or, while a daemon holds it, a private copy of it as it is now."""
    with ExitStack() as resources:
        try:
            resources.enter_context(open_for_reading(database))
        except DatabaseInUseError:
            copy = Path(resources.enter_context(tempfile.TemporaryDirectory(prefix="plankwatch-")), database.name)
            _require_room(database, copy.parent, "Make room, or set TMPDIR to another disk")
            if not any(_copy_between_checkpoints(database, copy) for _ in range(_TRIES)):
                raise DatabaseError(f"{database} cannot be read: {_OVERTAKEN}.") from None
            database = copy
        yield database


def _require_room(database: Path, folder: Path, advice: str) -> None:
    status, free = database.stat(), free_bytes(folder / database.name) or 0
    is_same_disk = next(p for p in (folder, *folder.absolute().parents) if p.exists()).stat().st_dev == status.st_dev
    if free < (wanted := status.st_size + (min(_ROOM_TO_LEAVE_BYTES, 10 * status.st_size) if is_same_disk else 0)):
        raise PlankwatchError(
            f"{folder} has {free / 1e6:,.0f} MB free, and a copy needs {wanted / 1e6:,.0f}. {advice}."
        )


def _copy_between_checkpoints(source: Path, copy: Path) -> bool:
    """Between two checkpoints, the blocks in use do not change and the log only grows. So a copy that saw none is
    just what a crash would have left, and DuckDB makes it whole. False if it saw one end, or write its metadata."""
    before = _header(source)
    log_of(copy).unlink(missing_ok=True)
    shutil.copyfile(source, copy)
    with suppress(FileNotFoundError):
        shutil.copyfile(log_of(source), log_of(copy))
    return torn_blocks(copy) == torn_blocks(source) and _header(source) == before


def _copy(source: Path, copy: Path) -> tuple[str, int]:
    """Returns its identity and its ROIs."""
    problem: object = _OVERTAKEN
    for _ in range(_TRIES):
        if _copy_between_checkpoints(source, copy):
            try:
                return _verify(copy)
            except (DatabaseError, duckdb.Error) as error:
                if str(error) == str(problem):
                    break
                problem = error
    raise DatabaseError(f"No sound copy of {source} could be made: {str(problem).replace(str(copy), str(source))}")


def _verify(copy: Path) -> tuple[str, int]:
    open_for_reading(copy).close()
    with open_for_writing(copy) as sql:
        sql.execute("CHECKPOINT")
    with open_for_reading(copy) as sql:
        read_everything(sql)
        [(identity, rois)] = sql.execute(
            "SELECT identity::VARCHAR, (SELECT count(*) FROM results) FROM bookkeeping"
        ).fetchall()
    return identity, rois


def _progress(copy: Path, identity: str) -> tuple[int, int] | None:
    """How far the cruise had come. None if it is of another database, or cannot be read."""
    with suppress(DatabaseError, duckdb.Error), open_for_reading(copy) as sql:
        query = "SELECT journal_entry, (SELECT count(*) FROM results) FROM bookkeeping WHERE identity = ?"
        return sql.execute(query, [identity]).fetchone()
    return None


def _dated_copies(database: Path, folder: Path) -> list[Path]:
    name = re.compile(rf"{re.escape(database.stem)}-\d{{8}}T\d{{6}}Z\.duckdb")
    return [path for path in folder.iterdir() if name.fullmatch(path.name)]


def _header(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(HEADER_BYTES)
