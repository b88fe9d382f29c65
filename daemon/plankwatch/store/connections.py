"""Connections to a DuckDB file, with errors that say what to do."""

import time
from collections.abc import Mapping
from contextlib import suppress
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
        _seal(connection)
    except BaseException:
        connection.close()
        raise
    return connection


def open_together(paths: Mapping[str, Path]) -> DuckDBPyConnection:
    """Like `open_for_reading`. Each view is that of all the databases, with their names in a column `cruise`."""
    connection = duckdb.connect(config={**_OFFLINE, "temp_directory": ""})
    for number, path in enumerate(paths.values()):
        connection.execute(f"ATTACH {duckdb.ConstantExpression(str(path))} AS cruise_{number} (READ_ONLY)")
    for (view,) in connection.execute(
        "SELECT view_name FROM duckdb_views() WHERE database_name = 'cruise_0'"
    ).fetchall():
        quoted = '"{}"'.format(view.replace('"', '""'))
        parts = (
            f"SELECT {duckdb.ConstantExpression(name)} AS cruise, * FROM cruise_{n}.{quoted}"
            for n, name in enumerate(paths)
        )
        with suppress(duckdb.CatalogException):  # One of them lacks it.
            connection.execute(f"CREATE VIEW {quoted} AS {' UNION ALL BY NAME '.join(parts)}")
    connection.execute("SET enable_external_access = false")
    _seal(connection)
    return connection


def open_for_writing(path: Path, patience_s: float = 0) -> DuckDBPyConnection:
    return _connect(path, _WRITING, patience_s, read_only=False)


def _seal(connection: DuckDBPyConnection) -> None:
    """Connections to one file in one process share their settings, so another may have done it."""
    if connection.execute("SELECT NOT current_setting('lock_configuration')").fetchall()[0][0]:
        connection.execute("SET GLOBAL TimeZone = 'UTC'; SET lock_configuration = true")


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
