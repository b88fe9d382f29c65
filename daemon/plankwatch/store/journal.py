"""A second copy of what no file could give again: notes, reviews, alert levels and the readings of live feeds.

Each entry is a numbered line of JSON, on the disk before the database hears of it. The database commits the number
with the entry, so whatever it has lost, by a torn log or by being an older backup, is simply entered again.
"""

import json
import mmap
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import takewhile
from pathlib import Path
from typing import Any

from plankwatch.errors import DatabaseError
from plankwatch.files import sync_folder
from plankwatch.store.database import Database
from plankwatch.store.state import state_folder

Entry = dict[str, Any]  # `number`, `kind`, and the kind's own values


class Journal:
    """It outlives the connection. While the database is closed, entries wait in the file."""

    def __init__(self, database: Database) -> None:
        with database.transaction():
            [(identity, entered)] = database.rows("SELECT identity::VARCHAR, journal_entry FROM bookkeeping")
        # Named for the database, so that another cruise under the same file name does not inherit it.
        self.path: Path = state_folder(database.path) / f"{identity}.journal"
        self._last = max(entered, next((entry["number"] for entry in self._newest_first()), 0))
        self._enter: Callable[[list[Entry]], None] | None = None
        self._lock = threading.Lock()

    def attach(self, database: Database, apply: Callable[[list[Entry]], None]) -> tuple[list[Entry], int]:
        """Give `apply` the entries that the database lacks, and each later one.

        Returns those entries, and how many more it lacks that the file has lost too.
        """

        def enter(entries: list[Entry]) -> None:
            with database.transaction() as sql:
                apply(entries)
                sql.execute("UPDATE bookkeeping SET journal_entry = ?", [self._last])

        with self._lock:
            with database.transaction():
                [(entered,)] = database.rows("SELECT journal_entry FROM bookkeeping")
            missed = list(takewhile(lambda entry: entry["number"] > entered, self._newest_first()))[::-1]
            if self._last > entered:
                enter(missed)
            self._enter = enter
            return missed, max(0, self._last - entered - len(missed))

    def detach(self) -> None:
        with self._lock:
            self._enter = None

    def write(self, kind: str, /, **values: object) -> None:
        """Once this returns, the entry is safe."""
        with self._lock:
            entry = {"number": self._last + 1, "kind": kind, **values}
            try:
                self._append(f"{json.dumps(entry, separators=(',', ':'))}\n".encode())
            except OSError as error:
                raise DatabaseError(f"Cannot write {self.path}: {error.strerror}.") from error
            self._last += 1
            if self._enter:
                with suppress(DatabaseError):  # It is entered when the database has been opened anew.
                    self._enter([entry])

    def _append(self, line: bytes) -> None:
        with self.path.open("a+b", buffering=0) as file:
            size = file.tell()
            if size and os.pread(file.fileno(), 1, size - 1) != b"\n":  # A power cut has torn the last line.
                line = b"\n" + line
            try:
                while line:
                    line = line[file.write(line) :]
                os.fdatasync(file.fileno())
            except OSError:
                file.truncate(size)
                raise
        if not size:
            sync_folder(self.path.parent)

    def _newest_first(self) -> Iterator[Entry]:
        if not self.path.exists() or not (end := self.path.stat().st_size):
            return
        with self.path.open("rb") as file, mmap.mmap(file.fileno(), end, access=mmap.ACCESS_READ) as text:
            while end > 0:
                start = text.rfind(b"\n", 0, end - 1) + 1
                with suppress(ValueError):
                    if text[start : start + 1] == b"{":
                        yield json.loads(text[start:end])
                end = start
