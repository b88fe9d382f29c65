"""What a check says."""

from typing import Literal, NamedTuple


class Finding(NamedTuple):
    """Unless all is well, `text` says what to do. A warning is of something that could not be tested, or is unwise."""

    verdict: Literal["ok", "warn", "FAIL"]
    subject: str
    text: str


def duration(seconds: float) -> str:
    """Such as "3 hours"."""
    unit, size_s = next(pair for pair in _UNITS if abs(seconds) >= 2 * pair[1] or pair[1] == 1)
    return f"{abs(seconds) / size_s:,.0f} {unit}"


_UNITS = (("days", 86_400), ("hours", 3600), ("minutes", 60), ("s", 1))
