"""Connections to a DuckDB file, with errors that say what to do."""

import time
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

import duckdb
from duckdb import DuckDBPyConnection

from plankwatch.errors import DatabaseError
from plankwatch.store import formats
from plankwatch.store.blocks import torn_blocks
from plankwatch.store.state import in_use

_OFFLINE = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}
MEMORY_LIMIT = "1GB"  # for writing
_FOR_OLDER_CLIENTS = {"storage_compatibility_version": "v1.4.0"}
_WRITING = _OFFLINE | _FOR_OLDER_CLIENTS | {"memory_limit": MEMORY_LIMIT}


class TornError(DatabaseError):
    """A crash has cut off a write, and the next writer can mend that."""


def log_of(path: Path) -> Path:
    return Path(f"{path}.wal")


def open_for_reading(path: Path, patience_s: float = 0) -> DuckDBPyConnection:
    """A connection that can change neither the database nor any other file."""
    if not path.is_file():
        raise DatabaseError(f"There is no database at {path}.")
    try:
        with ExitStack() as on_failure:
            config = _OFFLINE | {"enable_external_access": False}
            connection = on_failure.enter_context(_connect(path, config, patience_s, read_only=True))
            formats.version_of(connection, path)
            _seal(connection)
            on_failure.pop_all()
    except (DatabaseError, duckdb.Error) as error:
        if "Corrupt database file" in str(error) and log_of(path).exists() and torn_blocks(path):
            raise TornError(f"A crash cut off a write to {path}. `plankwatch run` or `correct` mends it.") from error
        raise
    return connection


def read_everything(sql: DuckDBPyConnection) -> None:
    """Reading every column makes DuckDB check every block's checksum."""
    for (table,) in sql.execute("SELECT table_name FROM duckdb_tables()").fetchall():
        sql.execute("SELECT bit_xor(hash(COLUMNS(*))) FROM query_table(?)", [table]).fetchall()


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
                raise TornError(
                    f"{log_of(path)} is damaged, as after a power cut. `plankwatch run` mends it. ({error})"
                ) from error
            if "Could not set lock" not in str(error):
                raise DatabaseError(
                    f"Cannot open {path} as a database: {error}\nIf it is damaged, `plankwatch restore` a backup."
                ) from error
            if time.monotonic() >= deadline:
                raise in_use(path) from error
            time.sleep(0.1)
