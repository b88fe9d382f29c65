"""The folder beside a database that holds what must outlive a failure of the database itself."""

import fcntl
import os
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path

from plankwatch.errors import DatabaseError, DatabaseInUseError
from plankwatch.files import draft_of


def state_folder(database: Path) -> Path:
    return database.with_name(f"{database.name}.state")


def in_use(database: Path) -> DatabaseInUseError:
    return DatabaseInUseError(
        f"{database} is in use by another program, such as a running `plankwatch run`, and DuckDB admits only one. "
        "Stop that first."
    )


@contextmanager
def sole_use(database: Path, patience_s: float = 5) -> Iterator[None]:
    """Keep other Plankwatch writers out, also while the database is being made, mended or reopened."""
    folder, deadline = state_folder(database), time.monotonic() + patience_s
    while (descriptor := _lock(folder)) is None:
        if time.monotonic() >= deadline:
            raise in_use(database)
        time.sleep(0.1)
    try:
        yield
    finally:
        with suppress(OSError):
            folder.rmdir()  # only if nothing was kept in it
        os.close(descriptor)


@contextmanager
def status_endpoint(database: Path) -> Iterator[str]:
    """Where this database's daemon always publishes. A socket's path must be short, so it goes through a descriptor."""
    descriptor = os.open(state_folder(database), os.O_RDONLY)
    try:
        yield f"ipc:///proc/self/fd/{descriptor}/status"
    finally:
        os.close(descriptor)


def aside(database: Path, name: str) -> Path:
    """A new place for a damaged or replaced file."""
    return state_folder(database) / f"{datetime.now(UTC):%Y%m%dT%H%M%S.%fZ}-{name}"


def kept_model(database: Path, model: str) -> Path:
    return state_folder(database) / "model" / Path(model).name


def keep_model(database: Path, model: str, data: bytes) -> None:
    """Keep the model that is in use, and no other, for a start at which its own file has been spoilt."""
    path = kept_model(database, model)
    if not path.exists() or path.read_bytes() != data:
        shutil.rmtree(path.parent, ignore_errors=True)
        with draft_of(path) as draft:
            draft.write_bytes(data)


def _lock(folder: Path) -> int | None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        descriptor = os.open(folder, os.O_RDONLY)
    except OSError as error:
        raise DatabaseError(f"Cannot write {folder}: {error.strerror}.") from error
    with suppress(BlockingIOError, FileNotFoundError):
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        if os.path.samestat(os.fstat(descriptor), folder.stat()):  # Its last holder may have removed it.
            return descriptor
    os.close(descriptor)
    return None
