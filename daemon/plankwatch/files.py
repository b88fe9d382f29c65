"""Output files that appear whole or not at all."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from plankwatch.errors import PlankwatchError


@contextmanager
def draft_of(path: Path, *, overwrite: bool = False) -> Iterator[Path]:
    """Yield a temporary path that becomes `path` if the block succeeds. An unwritable place fails on entry."""

    def check_place() -> None:
        if path.is_dir():
            raise PlankwatchError(f"{path} is a folder. Name a file to write.")
        if path.exists() and not overwrite:
            raise PlankwatchError(f"{path} exists. Choose another name, or remove it.")

    check_place()
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        scratch = tempfile.TemporaryDirectory(prefix=f".{path.name}.", dir=path.parent)
    except OSError as error:
        raise PlankwatchError(f"Cannot write {path}: {error.strerror}.") from error
    with scratch:
        draft = Path(scratch.name) / path.name
        yield draft
        with draft.open("rb+") as file:
            os.fsync(file.fileno())
        check_place()
        draft.replace(path)


def stamp_of(status: os.stat_result) -> tuple[int, int]:
    """What shows that a file has changed: its size in bytes and its modification time in nanoseconds."""
    return status.st_size, status.st_mtime_ns


def printable(path: str | Path) -> str:
    """The path as valid text: bytes that are not UTF-8 become escapes."""
    return os.fsencode(path).decode(errors="backslashreplace")
