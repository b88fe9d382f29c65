"""Creates and opens the DuckDB file, and lets threads take turns at writing it."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.resources import files
from pathlib import Path
from typing import Any

import duckdb
from duckdb import DuckDBPyConnection

from plankwatch.errors import PlankwatchError
from plankwatch.files import draft_of
from plankwatch.store.outdated import Outdated

SCHEMA_VERSION = 1
_OFFLINE = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}
_WRITING = _OFFLINE | {"memory_limit": "512MB", "storage_compatibility_version": "v1.4.0"}  # Older clients can read it.


def open_for_reading(path: Path, patience_s: float = 0) -> DuckDBPyConnection:
    """A connection that can change neither the database nor any other file."""
    if not path.is_file():
        raise PlankwatchError(f"There is no database at {path}.")
    connection = _connect(path, _OFFLINE | {"enable_external_access": False}, patience_s, read_only=True)
    try:
        _check_version(connection, path)
        connection.execute("SET TimeZone = 'UTC'; SET lock_configuration = true")
    except BaseException:
        connection.close()
        raise
    return connection


class Database:
    """The one connection that writes. A file that is not ours, or is too new, is refused untouched."""

    def __init__(self, path: Path, patience_s: float = 5) -> None:
        if not path.exists():
            _create(path)
        open_for_reading(path, patience_s).close()
        self.path = path
        self.connection = _connect(path, _WRITING, patience_s, read_only=False)
        self.outdated = Outdated(self.connection)
        self._lock = threading.Lock()

    def close(self) -> None:
        with self._lock:
            self.connection.close()

    @contextmanager
    def transaction(self) -> Iterator[DuckDBPyConnection]:
        with self._lock:
            try:
                self.connection.begin()
                yield self.connection
                self.connection.commit()
            except BaseException as error:
                # A failed checkpoint can follow a good commit, so never retry: the next start reloads what is there.
                self.connection.close()
                if isinstance(error, duckdb.Error):
                    raise PlankwatchError(
                        f"Cannot write {self.path}: {error}\nMend that and start again; no ROI is lost."
                    ) from error
                raise

    def rows(self, sql: str, parameters: object = ()) -> list[Any]:
        """Within a transaction."""
        return self.connection.execute(sql, parameters).fetchall()

    @contextmanager
    def snapshot(self) -> Iterator[DuckDBPyConnection]:
        """For reading one moment's state without holding up the writers."""
        with self._lock:
            cursor = self.connection.cursor()
        with cursor:
            cursor.begin()
            yield cursor


def _create(path: Path) -> None:
    if (log := Path(f"{path}.wal")).exists():
        raise PlankwatchError(f"{log} belongs to a database that is gone. Put {path.name} back, or move the log away.")
    # Built under another name, so that a crash cannot leave a file with half a schema.
    with draft_of(path) as draft, _connect(draft, _WRITING, 0, read_only=False) as connection:
        connection.begin()
        for script in ("schema.sql", "views.sql", "concentration.sql"):
            connection.execute((files("plankwatch.store") / script).read_text(encoding="utf-8"))
        connection.execute("INSERT INTO schema_version VALUES (?)", [SCHEMA_VERSION])
        connection.commit()


def _connect(path: Path, config: dict[str, Any], patience_s: float, *, read_only: bool) -> DuckDBPyConnection:
    deadline = time.monotonic() + patience_s
    while True:
        try:
            return duckdb.connect(path.absolute(), read_only=read_only, config=config)
        except duckdb.Error as error:
            if "Could not set lock" not in str(error):
                raise PlankwatchError(f"Cannot open {path} as a database: {error}") from error
            if time.monotonic() >= deadline:
                raise PlankwatchError(
                    f"{path} is in use by another program, such as a running `plankwatch run`, and DuckDB admits "
                    "only one. Stop that first, or follow the tow with `plankwatch monitor`."
                ) from error
            time.sleep(0.1)


def _check_version(connection: DuckDBPyConnection, path: Path) -> None:
    try:
        [(version,)] = connection.execute("SELECT version FROM schema_version").fetchall()
    except (duckdb.Error, ValueError) as error:
        raise PlankwatchError(f"{path} is not a Plankwatch database. Name another file.") from error
    if version > SCHEMA_VERSION:
        raise PlankwatchError(
            f"{path} has schema version {version}, and this Plankwatch reads up to {SCHEMA_VERSION}. "
            "Upgrade Plankwatch."
        )
