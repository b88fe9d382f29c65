"""Runs the named queries in fixed.sql and reviews.sql, which are all that the pages and the messages read."""

import re
from importlib.resources import files
from typing import Any

from duckdb import DuckDBPyConnection

_TEXT = "".join((files(__package__) / name).read_text("utf-8") for name in ("reviews.sql", "fixed.sql"))
_, *_PARTS = re.split(r"^-- name: (\w+)$", _TEXT, flags=re.MULTILINE)
_QUERIES = dict(zip(_PARTS[::2], _PARTS[1::2], strict=True))


def rows(sql: DuckDBPyConnection, query: str, /, **values: object) -> list[dict[str, Any]]:
    names, found = _run(sql, query, values)
    return [dict(zip(names, row, strict=True)) for row in found]


def columns(sql: DuckDBPyConnection, query: str, /, **values: object) -> dict[str, list[Any]]:
    names, found = _run(sql, query, values)
    return {name: [row[index] for row in found] for index, name in enumerate(names)}


def _run(sql: DuckDBPyConnection, query: str, values: dict[str, object]) -> tuple[list[str], list[Any]]:
    """Values that the query does not use are left out."""
    sql.execute(_QUERIES[query], {key: values[key] for key in re.findall(r"\$(\w+)", _QUERIES[query])})
    return [column[0] for column in sql.description], sql.fetchall()
