"""Autodeck's frame log, hHHctd.dat: one line for every frame, empty ones included, and not quite in order."""

import math
import re
from collections.abc import Sequence

from plankwatch.autodeck.names import DAY_MS

_LINE = re.compile(r"\s*ctd(\d{8}):(.*)", re.ASCII)


def parse_frame(line: str) -> tuple[int, list[float]] | None:
    """The frame's time of day in ms, and its sensor values. A frame whose sensors failed was still taken."""
    if not (match := _LINE.match(line)) or (clock_ms := int(match[1])) >= DAY_MS:
        return None
    try:
        return clock_ms, list(map(float, match[2].split(",")))
    except ValueError:
        return clock_ms, list(map(_number, match[2].split(",")))


def frame_line(clock_ms: int, values: Sequence[float]) -> str:
    return f"ctd{clock_ms:08}:{','.join(f'{value:f}' for value in values)}\r\n"


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return math.nan
