"""Numbers, coordinates and times as they are written in tables. Each function raises ValueError with the cause."""

import math
import re
from datetime import UTC, datetime, time, timedelta, timezone, tzinfo
from functools import lru_cache

from plankwatch.errors import UnusableLogError

_MISSING = {"", "#", "-", "na", "n/a", "#n/a", "nan", "null", "none"}
_MISSING_NUMBERS = {-999.0, -999.9, -999.99, -999.999, -9999.0, -9.99e-29}
_NUMBER = r"\d+(?:[.,]\d+)?"
_MARK = r"[^\d.,NSEW-]"  # Degree and minute signs come in many forms and encodings.
_ANGLE = re.compile(
    rf"([NSEW])?\s*(-)?({_NUMBER})(?:{_MARK}+({_NUMBER}))?(?:{_MARK}+({_NUMBER}))?{_MARK}*([NSEW])?", re.IGNORECASE
)
_YEAR_FIRST = re.compile(r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)")
_YEAR_LAST = re.compile(r"(\d\d?)([-/.])(\d\d?)\2(\d{4}|\d\d)")
_MONTH_NAMES = ("%b %d %Y", "%B %d %Y", "%d %b %Y", "%d %B %Y", "%d %b %y")
_TIME = re.compile(
    r"(.+?)[T\s,_]+(\d\d?):(\d\d)(?::(\d\d(?:[.,]\d+)?))?\s*([AP]M)?\s*(Z|UTC|GMT|[+-]\d\d(?::?\d\d)?)?", re.IGNORECASE
)
_FIRST_MS, _LAST_MS = 315_532_800_000, 7_258_118_400_000  # 1980 and 2200


def number(text: str) -> float:
    """NaN for the usual marks of a missing value. A comma is a decimal comma."""
    if (text := text.strip()).lower() in _MISSING:
        return math.nan
    try:
        value = float(text.replace(",", ".").replace("−", "-"))
    except ValueError:
        raise ValueError(f"{text!r} is not a number") from None
    return math.nan if value in _MISSING_NUMBERS else value


def degrees(text: str, hemispheres: str) -> float:
    """Decimal degrees, or degrees and minutes, with a sign or one of `hemispheres`: NS or EW."""
    try:
        return number(text)
    except ValueError:
        match = _ANGLE.fullmatch(text.strip().replace("−", "-"))
    if match:
        side = (match[1] or match[6] or hemispheres[0]).upper()
        whole, minutes, seconds = (number(part or "0") for part in match.group(3, 4, 5))
        if side in hemispheres and minutes < 60 and seconds <= 60:
            return (whole + minutes / 60 + seconds / 3600) * (-1 if match[2] or side == hemispheres[1] else 1)
    raise ValueError(f"{text.strip()!r} is not a {'latitude' if hemispheres == 'NS' else 'longitude'}")


def instant_ms(text: str, time_format: str | None = None, utc_offset_h: float = 0) -> int:
    """A date and time, or seconds since 1970. `utc_offset_h` is for one that names no zone."""
    text, zone = text.strip(), timezone(timedelta(hours=utc_offset_h))
    if time_format:
        moment = datetime.strptime(text, time_format)  # noqa: DTZ007
    elif match := _TIME.fullmatch(text):
        hour = int(match[2]) % 12 + 12 * (match[5].upper() == "PM") if match[5] else int(match[2])
        moment = _date(match[1]).replace(hour=hour, minute=int(match[3]), tzinfo=_zone(match[6]) if match[6] else None)
        moment += timedelta(seconds=number(match[4] or "0"))
    elif re.fullmatch(r"\d{9,10}([.,]\d*)?", text):
        moment = datetime.fromtimestamp(number(text), UTC)
    elif re.fullmatch(r"\d{8}T\d{6}\S*", text):
        moment = datetime.fromisoformat(text)
    else:
        raise ValueError(f"{text!r} is not a date and time. Write 2019-08-11 06:14:18, or set `time_format`")
    moment = moment if moment.tzinfo else moment.replace(tzinfo=zone)
    if not _FIRST_MS <= (at_ms := round(moment.timestamp() * 1000)) < _LAST_MS:
        raise ValueError(f"{text!r} is not a likely time")
    return at_ms


def _zone(text: str) -> tzinfo | None:
    return UTC if text.isalpha() else time.fromisoformat(f"00:00{text}").tzinfo


@lru_cache(64)
def _date(text: str) -> datetime:
    if match := _YEAR_FIRST.fullmatch(text):
        return datetime(int(match[1]), int(match[2]), int(match[3]), tzinfo=UTC)
    if match := _YEAR_LAST.fullmatch(text):
        day, month, year = int(match[1]), int(match[3]), int(match[4])
        if match[2] != ".":  # With dots, the day comes first everywhere.
            if len(match[4]) == 2 or (day != month and max(day, month) <= 12):
                order = match[2].join(("%d", "%m", "%Y" if len(match[4]) == 4 else "%y"))
                raise UnusableLogError(
                    f"the date {text} can be read in two ways. Write it year first, or set `time_format`, "
                    f'such as "{order} %H:%M:%S"'
                )
            day, month = max(day, month), min(day, month)
        return datetime(year if year > 99 else 2000 + year, month, day, tzinfo=UTC)
    for form in _MONTH_NAMES:
        try:
            return datetime.strptime(re.sub(r"[-,\s]+", " ", text), form).replace(tzinfo=UTC)
        except ValueError:
            continue
    raise ValueError(f"{text!r} is not a date. Write 2019-08-11, or set `time_format`")
