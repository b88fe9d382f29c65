"""Delimited tables: DSHIP exports, a TRIAXUS or Seasave log, a spreadsheet, or lines from a feed."""

import math
import re
from collections.abc import Sequence

from plankwatch.config import LogSource
from plankwatch.errors import UnusableLogError
from plankwatch.science.slices import CHANNELS
from plankwatch.sensors import cells
from plankwatch.sensors.follow import Passage
from plankwatch.sensors.header import Header, cells_of, find_header, number_columns
from plankwatch.store.readings import POSITION, Readings
from plankwatch.store.records import LogKind

_UNIT_ROWS = 3  # DSHIP has two more header rows, for each column's kind and unit.
_STARTS_LIKE_A_TIME = re.compile(r"\W*(\d|[a-z]{3,9} \d)", re.IGNORECASE)
_HEMISPHERES = ("NS", "EW")
_THOUSANDS, _DECIMAL_POINT = re.compile(r"-?[1-9]\d{0,2},\d{3}"), re.compile(r"\s*-?\d+\.\d+\s*")


def parse_table(passage: Passage, kind: LogKind, source: LogSource, arrived_ms: int | None = None) -> Readings:
    """`arrived_ms` is the time of a feed's lines that carry none."""
    if numbered := source.numbered_columns:
        header = number_columns(passage.head, numbered)
    else:
        header = find_header(passage.head, kind, source.columns)
    if not header.time and arrived_ms is None:
        raise UnusableLogError("`columns` does not say which column is the time")
    readings = no_readings(kind, header)
    for number, line in enumerate(passage.lines, passage.lines_before + 1):
        if number <= header.lines or not line.strip(' \t;,|"'):
            continue
        try:
            row = cells_of(line.lstrip("#"), header.delimiter)
            text = " ".join(row[index].strip() for index in header.time if index < len(row))
            is_remark = line.startswith(("#", "%")) or number <= header.lines + _UNIT_ROWS
            if header.time and is_remark and not _STARTS_LIKE_A_TIME.match(text):
                continue
            is_cut = passage.ends_open and number == passage.lines_before + len(passage.lines)
            if len(row) < header.width and (is_cut or numbered or header.delimiter == " "):
                raise ValueError(f"it has {len(row)} of {header.width} columns")
            if not numbered and any(cell.strip() for cell in row[header.width :]):
                raise ValueError(f"it has {len(row)} columns, and the header {header.width}")
            at_ms = cells.instant_ms(text, source.time_format, source.utc_offset_h) if header.time else arrived_ms
            add_row(readings, kind, number, at_ms or 0, row, header)
        except ValueError as error:
            readings.skip(number, error)
    return readings


def no_readings(kind: LogKind, header: Header) -> Readings:
    return Readings(POSITION if kind == "navigation" else list(header.channels))


def add_row(
    readings: Readings, kind: LogKind, line_number: int, at_ms: int, row: Sequence[str], header: Header
) -> None:
    def cell(index: int) -> str:
        return row[index].strip() if index < len(row) else ""

    if kind == "navigation":
        position = []
        for name, sides in zip(POSITION, _HEMISPHERES, strict=True):
            text, side = cell(header.channels[name]), cell(header.channels[name] + 1).upper()
            position.append(cells.degrees(f"{text} {side}" if text and side in tuple(sides) else text, sides))
        readings.add_position(at_ms, *position)
        return

    numbers = []
    for name, index in header.channels.items():
        try:
            if _THOUSANDS.fullmatch(cell(index)) and any(map(_DECIMAL_POINT.fullmatch, row)):
                raise ValueError(f"{cell(index)!r} stands among decimal points. Write no thousands separator")
            numbers.append(cells.number(cell(index)))
        except ValueError as error:  # It costs no other cell, and a column that is only kept may hold text.
            numbers.append(math.nan)
            if name in CHANNELS:
                readings.skip(line_number, error)
    if any(map(math.isfinite, numbers)):
        readings.add(at_ms, numbers)
