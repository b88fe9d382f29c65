"""Rows as CSV, JSON or a table for the terminal."""

import csv
import json
import math
import re
from collections.abc import Callable, Iterable, Sequence
from datetime import UTC, datetime
from decimal import Decimal
from itertools import islice
from typing import TextIO

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from plankwatch.options import TableFormat

TABLE_ROWS = 1000
FORMULA_START = re.compile(r"^[=+\-@\t\r]")
Row = Sequence[object]


def write_rows(file: TextIO, form: TableFormat, columns: Sequence[str], rows: Iterable[Row]) -> None:
    if form == "csv":
        write_row = csv_writer(file, columns)
        for row in rows:
            write_row(row)
    elif form == "json":
        _write_json(file, columns, rows)
    else:
        shown = list(islice(rows, TABLE_ROWS + 1))
        console = Console(file=file)
        if not console.is_terminal:
            console.width = 10_000
        console.print(text_table(columns, shown[:TABLE_ROWS]))
        if len(shown) > TABLE_ROWS:
            console.print(f"These are the first {TABLE_ROWS:,} rows. --format csv gives them all.")


def csv_writer(file: TextIO, columns: Sequence[str], delimiter: str = ",") -> Callable[[Row], object]:
    """Write the header, and return a function that writes a row. Text never becomes a spreadsheet formula."""
    writer = csv.writer(file, delimiter=delimiter, lineterminator="\n")

    def cell(value: object) -> object:
        return as_text_cell(value) if isinstance(value, str) else _plain(value)

    writer.writerow(map(cell, columns))
    return lambda row: writer.writerow(map(cell, row))


def as_text_cell(text: str) -> str:
    return f"'{text}" if FORMULA_START.match(text) else text


def distinct_names(columns: Sequence[str]) -> list[str]:
    return [name if name not in columns[:index] else f"{name}_{index}" for index, name in enumerate(columns)]


def text_table(columns: Sequence[str], rows: Sequence[Row]) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for index, name in enumerate(columns):
        numeric = any(type(row[index]) in (int, float, Decimal) for row in rows)
        table.add_column(Text(name), justify="right" if numeric else "left", overflow="fold")
    for row in rows:
        table.add_row(*(Text("" if v is None else f"{v:.7g}" if isinstance(v, float) else str(_plain(v))) for v in row))
    return table


def _plain(value: object) -> object:
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, datetime):
        utc = value.astimezone(UTC).replace(tzinfo=None) if value.tzinfo else value
        return utc.isoformat(timespec="microseconds" if utc.microsecond % 1000 else "milliseconds") + "Z"
    return value


def _write_json(file: TextIO, columns: Sequence[str], rows: Iterable[Row]) -> None:
    keys = distinct_names(columns)
    file.write("[")
    for number, row in enumerate(rows):
        record = json.dumps(dict(zip(keys, map(_jsonable, row), strict=True)), ensure_ascii=False)
        file.write(f",\n{record}" if number else f"\n{record}")
    file.write("\n]\n")


def _jsonable(value: object) -> object:
    match value:
        case None | int() | str():
            return value
        case float() | Decimal():
            return float(value) if math.isfinite(value) else None
        case list() | tuple():
            return [_jsonable(item) for item in value]
        case dict():
            return {str(key): _jsonable(item) for key, item in value.items()}
    return str(_plain(value))
