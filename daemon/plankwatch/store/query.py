"""Runs a user's SQL."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import duckdb

from plankwatch.errors import PlankwatchError
from plankwatch.store.backup import open_any_time


class Answer(NamedTuple):
    columns: list[str]
    rows: Iterator[tuple[Any, ...]]
    notice: str | None  # the model's


@contextmanager
def query(database: Path, sql: str) -> Iterator[Answer]:
    """The rows are fetched as they are read. The SQL can change nothing, and cannot reach other files."""
    with open_any_time(database) as connection:
        try:
            [(notice,)] = connection.execute("SELECT any_value(notice) FROM models").fetchall()
            if not connection.extract_statements(sql):
                raise PlankwatchError('The query is empty. Try "FROM community".')
            connection.execute(sql)
            rows = (row for chunk in iter(lambda: connection.fetchmany(2048), []) for row in chunk)
            yield Answer([column[0] for column in connection.description], rows, notice)
        except duckdb.Error as error:
            raise PlankwatchError(f"The query failed. {error}") from error
