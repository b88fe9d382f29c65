"""Finds a table's header, its delimiter, and the columns that Plankwatch has a use for."""

import csv
import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from plankwatch.errors import UnusableLogError
from plankwatch.science.slices import CHANNELS
from plankwatch.store.records import LogKind

_DELIMITERS = ("\t", ";", ",", "|", " ")
_HEADER_LINES = 100
_DEGREES = "(dd|deg|degs|degree|degrees|decdeg|decimaldegrees)?"

# Names in lower case without punctuation. One with another unit does not match, and so cannot be misread.
_USUAL_NAMES = {
    "time": "(utc|iso|gps)?(datetime|time|timestamp)(utc|gmt|iso)?|utc|secondssince1970|unixtime|epoch",
    "date": "(utc)?date(utc|gmt)?",
    "latitude": f"(sysstrpos|gps|ship)?lat(itude)?{_DEGREES}(n|north)?",
    "longitude": f"(sysstrpos|gps|ship)?lon(g|gitude)?{_DEGREES}(e|east)?",
    "depth_m": "(vehicle)?depth(m|metres|meters)?|dep[sf]m",
    "pressure_dbar": "pres(s|sure)?(db|dbar|decibars?)?|pr[ds]?m",
    "temperature_c": "temp(erature)?(c|degc|celsius)?|t0?90c|tv290c",
    "salinity": "p?sal(inity)?(psu)?|sal00",
}


class Header(NamedTuple):
    lines: int  # up to and including the header's own
    delimiter: str
    width: int  # the least number of cells in a whole row
    time: list[int]  # the columns that, joined, give date and time. Empty if there are none.
    channels: dict[str, int]


def cells_of(line: str, delimiter: str) -> list[str]:
    if '"' in line:
        try:
            return next(csv.reader([line.strip(" ")], delimiter=delimiter, skipinitialspace=True))
        except csv.Error as error:
            raise ValueError(str(error)) from error
    return line.split(None if delimiter == " " else delimiter)


def find_header(head: Sequence[str], kind: LogKind, columns: Mapping[str, str | int]) -> Header:
    """The first line that names what is needed. A title, comments or empty lines may stand above it."""
    for number, line in enumerate(head[:_HEADER_LINES], 1):
        for delimiter in (d for d in _DELIMITERS if d in line):
            names = [name.strip() for name in cells_of(line[:20_000].lstrip("#%"), delimiter)]
            if (header := name_columns(names, kind, columns)) and header.time:
                return header._replace(lines=number, delimiter=delimiter)
    wanted = ["time", "latitude", "longitude"] if kind == "navigation" else ["time", "depth or pressure"]
    raise UnusableLogError(
        f"it is not {'NMEA, ' if kind == 'navigation' else ''}a Sea-Bird .cnv file or a UTF-8 table with the columns "
        f"{', '.join(map(repr, columns.values() or wanted))}. If its columns have other names, set `columns`"
    )


def number_columns(lines: Sequence[str], columns: Mapping[str, int]) -> Header:
    """For lines whose columns are given by number, from 1. Their delimiter is the first that gives enough cells."""
    width = max(columns.values())
    sample = [line[:20_000] for line in lines[:_HEADER_LINES] if line.strip()]
    fitting = (d for d in _DELIMITERS if 2 * sum(d in s and len(cells_of(s, d)) >= width for s in sample) > len(sample))
    return _header(width, {name: number - 1 for name, number in columns.items()})._replace(delimiter=next(fitting, ","))


def name_columns(names: Sequence[str], kind: LogKind, columns: Mapping[str, str | int]) -> Header | None:
    """None unless `names` has every one of `columns`, and something to measure. Sensors keep their other columns."""
    plain = [_plain(name) for name in names]
    found: dict[str, int] = {}
    for channel, wanted in columns.items():
        if isinstance(wanted, str) and _plain(wanted) not in plain:
            return None
        found[channel] = wanted - 1 if isinstance(wanted, int) else plain.index(_plain(wanted))
    measured = ("latitude", "longitude") if kind == "navigation" else CHANNELS
    rivals = []
    for channel in (c for c in ("time", "date", *measured) if c not in found):
        fits = [i for i, n in enumerate(plain) if re.fullmatch(_USUAL_NAMES[channel], n) and i not in found.values()]
        if fits:
            found[channel] = fits[0]
        if len({plain[index] for index in fits}) > 1:
            rivals.append(f"{' and '.join(repr(names[index]) for index in fits)} could each be the {channel}")
    if not (all if kind == "navigation" else any)(channel in found for channel in measured):
        return None
    if rivals:
        raise UnusableLogError(f"the columns {rivals[0]}. Choose one with `columns`")
    if kind == "sensors":
        found |= {n: i for i, n in enumerate(names) if n and n not in found and i not in found.values()}
    return _header(max(index + 1 for index, name in enumerate(names) if name), found)


def _header(width: int, found: dict[str, int]) -> Header:
    return Header(0, "", width, [found.pop(part) for part in ("date", "time") if part in found], found)


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name.lower())
