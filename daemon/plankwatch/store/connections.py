"""Connections to a DuckDB file, with errors that say what to do."""

import time
from pathlib import Path
from typing import Any

import duckdb
from duckdb import DuckDBPyConnection

from plankwatch.errors import DatabaseError
from plankwatch.store import formats
from plankwatch.store.state import in_use

_OFFLINE = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}
_WRITING = _OFFLINE | {"memory_limit": "512MB", "storage_compatibility_version": "v1.4.0"}  # Older clients can read it.


class TornLogError(DatabaseError):
    """DuckDB refuses to replay the write-ahead log."""


def log_of(path: Path) -> Path:
    return Path(f"{path}.wal")


def open_for_reading(path: Path, patience_s: float = 0) -> DuckDBPyConnection:
    """A connection that can change neither the database nor any other file."""
    if not path.is_file():
        raise DatabaseError(f"There is no database at {path}.")
    connection = _connect(path, _OFFLINE | {"enable_external_access": False}, patience_s, read_only=True)
    try:
        formats.version_of(connection, path)
        connection.execute("SET TimeZone = 'UTC'; SET lock_configuration = true")
    except BaseException:
        connection.close()
        raise
    return connection


def open_for_writing(path: Path, patience_s: float = 0) -> DuckDBPyConnection:
    return _connect(path, _WRITING, patience_s, read_only=False)


def _connect(path: Path, config: dict[str, Any], patience_s: float, *, read_only: bool) -> DuckDBPyConnection:
    deadline = time.monotonic() + patience_s
    while True:
        try:
            return duckdb.connect(path.absolute(), read_only=read_only, config=config)
        except (duckdb.Error, UnicodeDecodeError) as error:  # DuckDB's message may quote damaged bytes.
            if " WAL " in str(error) or (isinstance(error, UnicodeDecodeError) and log_of(path).exists()):
                raise TornLogError(
                    f"{log_of(path)} is damaged, as after a power cut. `plankwatch run` mends it. ({error})"
                ) from error
            if "Could not set lock" not in str(error):
                raise DatabaseError(
                    f"Cannot open {path} as a database: {error}\nIf it is damaged, `plankwatch restore` a backup."
                ) from error
            if time.monotonic() >= deadline:
                raise in_use(path) from error
            time.sleep(0.1)
