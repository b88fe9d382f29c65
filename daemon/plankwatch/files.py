"""Small things about files: writing one whole or not at all, telling that it changed, and where it lies."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from plankwatch.errors import PlankwatchError

Stamp = tuple[int, int]  # what shows that a file has changed: its size in bytes and modification time in nanoseconds
TRY_AGAIN: Stamp = (-1, 0)  # matches no file, so that the next full scan looks again


@contextmanager
def draft_of(path: Path, *, overwrite: bool = False, is_folder: bool = False) -> Iterator[Path]:
    """Yield a temporary path that becomes `path` if the block succeeds. An unwritable place fails on entry."""

    def check_place() -> None:
        if path.is_dir() and not is_folder:
            raise PlankwatchError(f"{path} is a folder. Name a file to write.")
        if path.exists() and not overwrite:
            raise PlankwatchError(f"{path} exists. Choose another name, or remove it.")

    check_place()
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        scratch = tempfile.TemporaryDirectory(prefix=f".{path.name}.", suffix=".draft", dir=path.parent)
    except OSError as error:
        raise PlankwatchError(f"Cannot write {path}: {error.strerror}.") from error
    with scratch:
        draft = Path(scratch.name) / path.name
        yield draft
        if not is_folder:
            with draft.open("rb+") as file:
                os.fsync(file.fileno())
        check_place()
        draft.replace(path)
        sync_folder(path.parent)


def remove_drafts(folder: Path, pattern: str) -> None:
    """Those that a killed program left of the files that match."""
    for draft in folder.glob(f".{pattern}.*.draft"):
        shutil.rmtree(draft, ignore_errors=True)


def sync_folder(folder: Path) -> None:
    """Make the folder's newest names survive a power cut, on systems that can."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def lies_within(path: str | Path, root: Path) -> bool:
    """Whether it still does once links are followed."""
    return Path(os.path.realpath(path)).is_relative_to(os.path.realpath(root))


def free_bytes(path: Path) -> int | None:
    """On the disk that holds this file, or would."""
    with suppress(OSError):
        return shutil.disk_usage(next(folder for folder in path.absolute().parents if folder.exists())).free
    return None


def stamp_of(status: os.stat_result) -> Stamp:
    return status.st_size, status.st_mtime_ns


def printable(path: str | Path) -> str:
    """The path as valid text: bytes that are not UTF-8 become escapes."""
    return os.fsencode(path).decode(errors="backslashreplace")
