"""Sea-Bird's converted files, .cnv."""

import calendar
import re
import time
from collections.abc import Callable, Mapping, Sequence

from plankwatch.config import LogSource
from plankwatch.errors import UnusableLogError
from plankwatch.sensors import cells
from plankwatch.sensors.follow import Passage
from plankwatch.sensors.header import name_columns
from plankwatch.sensors.table import add_row, no_readings
from plankwatch.store.readings import Readings
from plankwatch.store.records import LogKind

_CELL_CHARACTERS = 11  # Wide values touch their neighbours.
_YEAR_2000_MS = 946_684_800_000
_ITS68_PER_ITS90 = 1.00024


def is_cnv(head: Sequence[str]) -> bool:
    return any(line.startswith("# name 0 =") for line in head)


def parse_cnv(passage: Passage, kind: LogKind, source: LogSource) -> Readings:
    end = next((number for number, line in enumerate(passage.head, 1) if line.startswith("*END*")), None)
    if end is None:
        raise UnusableLogError("its Sea-Bird header has no *END*")
    pairs = (line[2:].partition(" = ") for line in passage.head[:end] if line.startswith("# "))
    facts = {key: value.strip() for key, _, value in pairs}
    names = [value.partition(":")[0] for key, value in facts.items() if key.startswith("name ")]
    clock = _clock(names, facts, source.utc_offset_h)
    if not (header := name_columns(names, kind, source.columns)):
        raise UnusableLogError(f"it lacks the columns for {kind}. It has {', '.join(names)}")
    readings = no_readings(kind, header)
    for number, line in enumerate(passage.lines, passage.lines_before + 1):
        if number > end and line.strip():
            row = line.split()
            if len(row) != len(names):
                row = re.findall("." * _CELL_CHARACTERS, line)
            try:
                if len(row) != len(names):
                    raise ValueError(f"it has {len(row)} of {len(names)} columns")
                add_row(readings, kind, number, round(clock(row, number - end - 1)), row, header)
            except (ValueError, OverflowError) as error:
                readings.skip(number, error)
    if "t068C" in readings.channels and "temperature_c" not in readings.channels:
        index = readings.channels.index("t068C")
        readings.channels = [*readings.channels, "temperature_c"]
        readings.numbers = [[*numbers, numbers[index] / _ITS68_PER_ITS90] for numbers in readings.numbers]
    return readings


def _clock(names: list[str], facts: Mapping[str, str], utc_offset_h: float) -> Callable[[Sequence[str], int], float]:
    """A function from a row and its index to its time in ms."""
    try:
        start_ms = cells.instant_ms(facts.get("start_time", "").partition("[")[0], None, utc_offset_h)
    except ValueError as error:
        raise UnusableLogError(f"its start_time cannot be read: {error}") from error
    offset_ms = utc_offset_h * 3_600_000
    year = time.gmtime((start_ms + offset_ms) // 1000).tm_year
    scales = {  # the zero of each kind of time column, and its unit in ms. Those with fractions come first.
        "timeS": (start_ms, 1000),
        "timeJ": (calendar.timegm((year - 1, 12, 31, 0, 0, 0)) * 1000 - offset_ms, 86_400_000),
        "timeM": (start_ms, 60_000),
        "timeH": (start_ms, 3_600_000),
        "timeQ": (_YEAR_2000_MS, 1000),
        "timeK": (_YEAR_2000_MS - offset_ms, 1000),
        "timeN": (0, 1000),
        "timeY": (0, 1000),
    }
    if name := next((name for name in scales if name in names), None):
        column, (zero_ms, unit_ms) = names.index(name), scales[name]
        return lambda row, _: zero_ms + unit_ms * cells.number(row[column])
    if interval := re.fullmatch(r"seconds: (\d*\.?\d+)", facts.get("interval", "")):
        step_ms = 1000 * float(interval[1])
        return lambda _, index: start_ms + step_ms * index
    raise UnusableLogError(
        f"it is binned ({facts.get('interval')}) and has no time column, so it cannot be joined to ROIs. "
        "Convert the cast again without Bin Average, or with elapsed time"
    )
