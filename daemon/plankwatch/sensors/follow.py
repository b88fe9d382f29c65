"""Reads on in a file that may be growing, or may have been replaced."""

import codecs
import os
import time
import zlib
from collections.abc import Callable
from typing import NamedTuple

from plankwatch.errors import UnusableLogError
from plankwatch.files import TRY_AGAIN, stamp_of
from plankwatch.store.logbook import Logbook
from plankwatch.store.readings import Readings
from plankwatch.store.records import LogRecord

_CHUNK_BYTES = 1_000_000
_HEAD_BYTES = 64_000
_CHECKED_BYTES = 512
_FINISHED_AFTER_S = 3600


class Passage(NamedTuple):
    """Whole lines of a log, with what a parser needs to know of the lines before them."""

    lines: list[str]
    head: list[str]  # the log's first lines
    lines_before: int = 0
    last_ms: int | None = None  # of the last reading before these
    written_ms: int | None = None  # when the last of these lines was written, if that is known
    ends_open: bool = False  # the last line has no line end, so it may be cut short


def lines_of(data: bytes) -> list[str]:
    return [line.decode(errors="replace") for line in data.replace(codecs.BOM_UTF8, b"").splitlines()]


def read_on(path: str, log: LogRecord, parse: Callable[[Passage], Readings], logbook: Logbook, *, final: bool) -> bool:
    """Store the next part of the file. True if more is waiting. With `final`, nobody is still writing it.

    A file that has changed other than by growing is read again from its start.
    """
    if not os.path.isfile(path):
        raise UnusableLogError("it is not a regular file")
    with open(path, "rb") as file:
        status = os.fstat(file.fileno())
        stamp, offset = stamp_of(status), log.offset_bytes
        if stamp == log.stamp:
            if log.refusal:  # It was other settings that could not read it.
                logbook.refuse(log, None)
            return False
        head = file.read(_HEAD_BYTES)

        def before(end: int) -> bytes:
            file.seek(max(0, end - _CHECKED_BYTES))
            return head[: min(end, _CHECKED_BYTES)] + file.read(min(end, _CHECKED_BYTES))

        known = before(offset)
        if status.st_size <= offset or zlib.crc32(known) != log.checksum or not known.endswith((b"\n", b"\r")):
            offset = 0
        file.seek(offset)
        data = file.read(min(_CHUNK_BYTES, status.st_size - offset))
        more = offset + len(data) < status.st_size
        if more or not (final or time.time() - status.st_mtime > _FINISHED_AFTER_S):
            data = data[: (data.rfind(b"\n") + 1) or (data.rfind(b"\r") + 1)]
        end = offset + len(data)
        checksum = zlib.crc32(before(end))
    if not data:
        if more:
            raise UnusableLogError(f"it has a line of over {_CHUNK_BYTES:,} bytes, so it is not a text log")
        if final and not offset and log.kind != "frames":
            raise UnusableLogError("it is empty")
        return False

    lines = lines_of(data)
    passage = Passage(
        lines,
        head=lines_of(head[:end]),
        lines_before=log.lines if offset else 0,
        last_ms=log.last_ms if offset else None,
        written_ms=None if more else status.st_mtime_ns // 1_000_000,
        ends_open=not data.endswith((b"\n", b"\r")),
    )
    readings = parse(passage)
    if not offset and not readings.at_ms:
        # What an earlier file of this name gave is kept until this one gives something.
        if readings.problem or (final and not more):
            raise UnusableLogError(readings.problem or "it holds no readings")
        if not more:
            return False
    log = log._replace(
        stamp=stamp if end == status.st_size else TRY_AGAIN,
        offset_bytes=end,
        checksum=checksum,
        lines=passage.lines_before + len(lines),
    )
    logbook.record(log, readings, anew=not offset)
    return more
