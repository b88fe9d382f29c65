"""Runs the queries that have a name in the .sql files. Values that a query does not use are left out."""

import re
from importlib.resources import files
from typing import Any

from duckdb import DuckDBPyConnection, DuckDBPyRelation

_NAMED = re.compile(r"^-- name: (\w+)$(.*?;)$(?=\s*(?:^-- name|\Z))", re.MULTILINE | re.DOTALL)
_QUERIES = {
    name: text
    for script in ("fixed", "reviews", "named", "exports", "reclassify")
    for name, text in _NAMED.findall((files(__package__) / f"{script}.sql").read_text("utf-8"))
}


def rows(sql: DuckDBPyConnection, query: str, /, **values: object) -> list[dict[str, Any]]:
    names, found = _run(sql, query, values)
    return [dict(zip(names, row, strict=True)) for row in found]


def columns(sql: DuckDBPyConnection, query: str, /, **values: object) -> dict[str, list[Any]]:
    names, found = _run(sql, query, values)
    return {name: [row[index] for row in found] for index, name in enumerate(names)}


def relation(sql: DuckDBPyConnection, query: str, /, **values: object) -> DuckDBPyRelation:
    """For streaming."""
    return sql.sql(_QUERIES[query], params=_used(query, values))


def _run(sql: DuckDBPyConnection, query: str, values: dict[str, object]) -> tuple[list[str], list[Any]]:
    sql.execute(_QUERIES[query], _used(query, values))
    return [column[0] for column in sql.description], sql.fetchall()


def _used(query: str, values: dict[str, object]) -> dict[str, object]:
    return {key: values[key] for key in re.findall(r"\$(\w+)", re.sub("--.*", "", _QUERIES[query]))}
