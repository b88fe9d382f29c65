"""Positions from NMEA 0183 sentences, bare or behind a logger's time stamp."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, date, datetime, time
from typing import NamedTuple

import pynmea2

from plankwatch.autodeck.clock import TOLERANCE_MS, nearest_instant_ms
from plankwatch.autodeck.names import DAY_MS, clock_ms_of
from plankwatch.config import LogSource
from plankwatch.errors import UnusableLogError
from plankwatch.sensors import cells
from plankwatch.sensors.follow import Passage
from plankwatch.store.readings import POSITION, Readings

_ANY_SENTENCE = re.compile(r"\$[A-Z]{5},")
_USEFUL = re.compile(r"\$[A-OQ-Z][A-Z](GGA|RMC|GLL|GNS|ZDA),[^$*\s]*(\*[0-9A-Fa-f]{2})?")
_STAMP = re.compile(r"\d{4}[-/]\d\d[-/]\d\d[T ,]\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:?\d\d)?")
_GARBLED = (ValueError, TypeError, AttributeError, OverflowError)  # pynmea2 leaves a garbled field as text.
_ROLLOVER_MS = 1024 * 7 * DAY_MS


class _Sentence(NamedTuple):
    number: int
    logged_ms: int | None  # by the logger's clock, or ours
    clock_ms: int | None  # the receiver's time of day
    day_ms: int | None  # the receiver's date, at midnight
    position: tuple[float, float] | None


def is_nmea(head: Sequence[str]) -> bool:
    return any(_ANY_SENTENCE.search(line) for line in head)


def parse_nmea(passage: Passage, source: LogSource, arrived_ms: int | None = None) -> Readings:
    """One fix a second. The receiver gives the time of day. Its date is believed only if nothing else gives one."""
    readings = Readings(POSITION)
    sentences = []
    for number, line in enumerate(passage.lines, passage.lines_before + 1):
        if match := _USEFUL.search(line):
            try:
                stamp = _STAMP.search(line, 0, match.start())
                logged_ms = cells.instant_ms(stamp[0], None, source.utc_offset_h) if stamp else arrived_ms
                sentences.append(_Sentence(number, logged_ms, *_parse(match[0].upper(), match[1])))
            except pynmea2.ChecksumError:
                readings.skip(number, f"{match[0]} fails its checksum")
            except _GARBLED:
                readings.skip(number, f"{match[0]} is garbled")
    if not any(sentence.position for sentence in sentences):
        if not passage.lines_before and not arrived_ms and len(passage.lines) > 20:
            readings.problem = readings.problem or "it has no GGA, RMC, GLL or GNS sentence with a valid fix"
        return readings

    near_ms = passage.last_ms or _first_instant_ms(sentences, source, passage.written_ms)
    last_second = passage.last_ms and passage.last_ms // 1000
    for sentence, at_ms in zip(sentences, _instants_ms(sentences, near_ms, source), strict=True):
        if sentence.position and at_ms is not None and at_ms // 1000 != last_second:
            try:
                readings.add_position(at_ms, *sentence.position)
                last_second = at_ms // 1000
            except ValueError as error:
                readings.skip(sentence.number, error)
    return readings


def stated_instant_ms(lines: Sequence[str], source: LogSource) -> int | None:
    """The receiver's own date and time, if a line gives both and its checksum vouches for them."""
    for match in filter(None, map(_USEFUL.search, lines)):
        if match[1] in ("RMC", "ZDA") and match[2]:
            with suppress(*_GARBLED):
                sentence = _Sentence(0, None, *_parse(match[0].upper(), match[1]))
                if sentence.position or match[1] == "ZDA":  # Without a fix, a receiver's date is a guess.
                    return _stated_ms(sentence, source)
    return None


def _parse(text: str, kind: str) -> tuple[int | None, int | None, tuple[float, float] | None]:
    sentence = pynmea2.parse(text)
    clock_ms = clock_ms_of(moment) if (moment := sentence.timestamp) else None  # Each access parses the field.
    day_ms = None
    if kind in ("RMC", "ZDA"):
        with suppress(*_GARBLED):  # A receiver that has just started knows no date.
            day_ms = _midnight_ms(day) if (day := sentence.datestamp).year < 2200 else None
    if kind == "ZDA" or not sentence.lat or not _has_fix(sentence, kind):
        return clock_ms, day_ms, None
    if sentence.lat_dir not in ("N", "S") or sentence.lon_dir not in ("E", "W") or not sentence.lon:
        raise ValueError("no whole position")
    return clock_ms, day_ms, (sentence.latitude, sentence.longitude)


def _has_fix(sentence: pynmea2.NMEASentence, kind: str) -> bool:
    if kind == "GGA":
        return bool(sentence.gps_qual)
    if kind == "GNS":
        return bool(sentence.mode_indicator.strip("N"))
    return bool(sentence.status != "V")  # An old GLL has no status.


def _instants_ms(sentences: Sequence[_Sentence], near_ms: int, source: LogSource) -> list[int | None]:
    instants = []
    logger_error_ms, previous_ms = 0, None
    for sentence in sentences:
        at_ms: int | None
        if sentence.clock_ms is None:  # An old GLL: its time is the logger's, or that of the ZDA before it.
            at_ms = sentence.logged_ms - logger_error_ms if sentence.logged_ms else previous_ms
            previous_ms = None
        else:
            hint_ms = sentence.logged_ms or _stated_ms(sentence, source) or near_ms
            at_ms = near_ms = previous_ms = nearest_instant_ms(sentence.clock_ms, hint_ms)
            logger_error_ms = (sentence.logged_ms or at_ms) - at_ms
        instants.append(at_ms)
    return instants


def _stated_ms(sentence: _Sentence, source: LogSource) -> int | None:
    """An old receiver's date falls back 1,024 weeks. So take the latest that is not in the future, or near `date`."""
    if sentence.day_ms is None or sentence.clock_ms is None:
        return None
    latest_ms = (
        _midnight_ms(source.date) + _ROLLOVER_MS // 2 if source.date else _midnight_ms(datetime.now(UTC)) + DAY_MS
    )
    return sentence.day_ms + sentence.clock_ms + max(0, (latest_ms - sentence.day_ms) // _ROLLOVER_MS) * _ROLLOVER_MS


def _first_instant_ms(sentences: Sequence[_Sentence], source: LogSource, written_ms: int | None) -> int:
    for sentence in sentences:
        if known_ms := sentence.logged_ms or _stated_ms(sentence, source):
            return known_ms
    if not (clocks := [sentence.clock_ms for sentence in sentences if sentence.clock_ms is not None]):
        raise UnusableLogError("neither its sentences nor its lines have a time")
    if source.date:
        return _midnight_ms(source.date) + clocks[0]
    if written_ms and abs((at_ms := nearest_instant_ms(clocks[-1], written_ms)) - written_ms) <= TOLERANCE_MS:
        for clock_ms in reversed(clocks):
            at_ms = nearest_instant_ms(clock_ms, at_ms)
        return at_ms
    raise UnusableLogError("it has no RMC or ZDA sentence to give the date. Set `date` to the day on which it begins")


def _midnight_ms(day: date) -> int:
    return round(datetime.combine(day, time(), UTC).timestamp() * 1000)
