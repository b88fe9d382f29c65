"""Creates and opens the DuckDB file, and lets threads take turns at writing it."""

import glob
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any, TypeVar

import duckdb
from duckdb import DuckDBPyConnection

from plankwatch.errors import DatabaseError
from plankwatch.files import draft_of, remove_drafts
from plankwatch.store import formats
from plankwatch.store.connections import MEMORY_LIMIT, log_of, open_for_writing
from plankwatch.store.mending import make_openable
from plankwatch.store.outdated import Outdated

_LEAN_LIMIT = "80MB"
_Outcome = TypeVar("_Outcome")


class Database:
    """The one connection that writes, opened within `sole_use`. A file that is not ours to write is left untouched."""

    def __init__(self, path: Path, patience_s: float = 5) -> None:
        self.path = path
        self.failure: DatabaseError | None = None  # why it has closed itself
        self._lock = threading.RLock()
        self._in_transaction = False
        self._limit = self._idle_limit = MEMORY_LIMIT
        self._rooms = 0
        self._large_tows: set[int] = set()  # those that have not fitted in the low limit
        try:
            if not path.exists():
                _create(path)
            self.torn_log = make_openable(path, patience_s)  # the copy of it, if one had to be cut
            self.connection = open_for_writing(path, patience_s)
        except (OSError, duckdb.Error) as error:
            raise DatabaseError(f"Cannot write {path}: {error}") from error
        with self._closing_on_error():
            formats.migrate(self.connection, path)
            self.outdated = Outdated(self.connection)

    def run_lean(self) -> None:
        """For a daemon. DuckDB fills its limit with what it has seen, so the limit is low unless work needs room."""
        with self._closing_on_error():
            self.connection.execute("SET threads = 2; SET write_buffer_row_group_count = 1")  # Each needs memory.
        self._idle_limit = _LEAN_LIMIT
        self._count_room(0)

    def close(self) -> None:
        with self._lock, suppress(duckdb.Error):  # What a last checkpoint fails to move stays in the log.
            self.connection.close()

    @contextmanager
    def transaction(self) -> Iterator[DuckDBPyConnection]:
        """One within another is part of it."""
        with self._lock:
            if self._in_transaction:
                yield self.connection
                return
            self._in_transaction = True
            try:
                with self._closing_on_error():
                    self.connection.begin()
                    yield self.connection
                    self.connection.commit()
            finally:
                self._in_transaction = False

    def side_transaction(self, work: Callable[[DuckDBPyConnection], _Outcome], tow_id: int) -> _Outcome:
        """A long one that holds up no other, for tables that no other writes. It starts over if it needs room."""
        with self._closing_on_error(), self._cursor() as cursor:
            try:
                with self._room() if tow_id in self._large_tows else nullcontext():
                    outcome = work(cursor)
            except duckdb.OutOfMemoryException:
                self._large_tows.add(tow_id)
                with self._room():
                    outcome = work(cursor.rollback().begin())
            with self._lock, self._room():
                cursor.commit()
        return outcome

    def rows(self, sql: str, parameters: object = ()) -> list[Any]:
        """Within a transaction."""
        return self.connection.execute(sql, parameters).fetchall()

    @contextmanager
    def snapshot(self) -> Iterator[DuckDBPyConnection]:
        """For reading one moment's state without holding up the writers."""
        try:
            with self._room(), self._cursor() as cursor:
                yield cursor
        except duckdb.Error as error:
            with self._lock:  # A commit that has just failed may be the cause.
                raise self.failure or DatabaseError(f"Cannot read {self.path}: {error}") from error

    @contextmanager
    def _cursor(self) -> Iterator[DuckDBPyConnection]:
        with self._lock:
            cursor = self.connection.cursor()
        with cursor:
            cursor.begin()
            yield cursor

    @contextmanager
    def _room(self) -> Iterator[None]:
        """For work whose memory grows with a tow."""
        self._count_room(1)
        try:
            yield
        finally:
            self._count_room(-1)

    def _count_room(self, change: int) -> None:
        with self._lock, suppress(duckdb.Error):  # If more is in use than the low limit, the next try lowers it.
            self._rooms += change
            if (limit := MEMORY_LIMIT if self._rooms else self._idle_limit) != self._limit:
                with self.connection.cursor() as cursor:
                    cursor.execute("SET memory_limit = ?", [limit])
                self._limit = limit

    @contextmanager
    def _closing_on_error(self) -> Iterator[None]:
        """A failed checkpoint can follow a good commit, so never retry: open it anew and reload what is there."""
        try:
            yield
        except BaseException as error:
            self.close()
            if isinstance(error, duckdb.Error):
                self.failure = self.failure or DatabaseError(f"Cannot write {self.path}: {error}")
                raise self.failure from error
            raise


def _create(path: Path) -> None:
    if (log := log_of(path)).exists():
        raise DatabaseError(f"{log} belongs to a database that is gone. Put {path.name} back, or move the log away.")
    remove_drafts(path.parent, glob.escape(path.name))
    # Built under another name, so that a crash cannot leave a file with half a schema.
    with draft_of(path) as draft, open_for_writing(draft) as connection:
        formats.create(connection)
        formats.migrate(connection, path)
