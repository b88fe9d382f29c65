"""Capture time from a folder's day and hour and a name's time of day. Instants are milliseconds since 1970, UTC.

Names keep the instrument's time, taken to be UTC. Folders keep the time of Autodeck's PC, which may be in any zone.
Neither holds the year, and 1 January may be day 0 or day 1.
"""

import calendar
import time
from collections.abc import Collection, Iterable, Sequence
from datetime import UTC, datetime, timedelta
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from plankwatch.autodeck.names import DAY_MS

HOUR_MS = 3_600_000
TOLERANCE_MS = 600_000  # Two clocks that are this close agree.
_ZONES_H = (-12.5, 14.5)  # The world's zones, and half an hour for a ROI at either end of its folder.
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_Milliseconds = TypeVar("_Milliseconds", int, NDArray[np.int64])


class Dating(NamedTuple):
    """What places a folder's day and hour in time."""

    year: int
    day_base: int
    utc_offset_h: float  # of the PC's zone. It only has to be right to within 11 hours.


def folder_middle_ms(day: int, hour: int, dating: Dating) -> int:
    new_year_ms = calendar.timegm((dating.year, 1, 1, 0, 0, 0)) * 1000
    return new_year_ms + (day - dating.day_base) * DAY_MS + round((hour + 0.5 - dating.utc_offset_h) * HOUR_MS)


def nearest_instant_ms(clock_ms: _Milliseconds, near_ms: _Milliseconds | int) -> _Milliseconds:
    """The instant with this time of day that lies nearest `near_ms`."""
    instant_ms: _Milliseconds = near_ms - DAY_MS // 2 + (clock_ms - near_ms + DAY_MS // 2) % DAY_MS
    return instant_ms


def witnessed_instant_ms(day: int, hour: int, samples: Sequence[tuple[int, int]]) -> int | None:
    """One ROI's capture time, if at least half of the (name's clock, file time) pairs agree, and fit the folder."""
    instants = [(nearest_instant_ms(clock_ms, file_ms), file_ms) for clock_ms, file_ms in samples]
    close = (instant for instant, file_ms in instants if abs(instant - file_ms) <= TOLERANCE_MS)
    agreeing = sorted(instant for instant in close if dating_that_fits(day, hour, instant))
    return agreeing[len(agreeing) // 2] if agreeing and 2 * len(agreeing) >= len(samples) else None


def dating_that_fits(
    day: int, hour: int, instant_ms: int, year: int | None = None, day_base: int | None = None
) -> Dating | None:
    """The dating that puts `instant_ms` in this folder with the least zone offset, keeping what is given."""
    seen = to_datetime(instant_ms).year
    fits = []
    for each_year in (seen, seen - 1, seen + 1) if year is None else (year,):
        for base in (0, 1) if day_base is None else (day_base,):
            offset_h = (folder_middle_ms(day, hour, Dating(each_year, base, 0)) - instant_ms) / HOUR_MS
            if _ZONES_H[0] <= offset_h <= _ZONES_H[1]:
                fits.append(Dating(each_year, base, round(offset_h)))
    return min(fits, key=lambda dating: abs(dating.utc_offset_h), default=None)


def first_day(days: Collection[int]) -> int:
    """The day on which a cruise began: the one after the longest gap, going round the year."""
    ordered = sorted(set(days))
    before: Iterable[int] = [ordered[-1] - 366, *ordered[:-1]]
    return max(zip(before, ordered, strict=True), key=lambda pair: pair[1] - pair[0])[1]


def now_ms() -> int:
    return time.time_ns() // 1_000_000


def to_datetime(instant_ms: int) -> datetime:
    return _EPOCH + timedelta(milliseconds=instant_ms)


def to_text(instant_ms: int) -> str:
    """ISO 8601, such as 2018-10-15T01:28:15.374Z."""
    return to_datetime(instant_ms).isoformat(timespec="milliseconds").replace("+00:00", "Z")
