"""What the parser of any log gives to the logbook."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

POSITION = ["latitude", "longitude"]


@dataclass
class Readings:
    channels: Sequence[str]
    at_ms: list[int] = field(default_factory=list)
    numbers: list[list[float]] = field(default_factory=list)  # NaN where a value is missing
    skipped: int = 0  # lines that could not be used
    problem: str | None = None  # with the first of them

    def add(self, at_ms: int, numbers: list[float]) -> None:
        self.at_ms.append(at_ms)
        self.numbers.append(numbers)

    def extend(self, later: "Readings") -> None:
        self.at_ms += later.at_ms
        self.numbers += later.numbers
        self.skipped += later.skipped
        self.problem = self.problem or later.problem

    def add_position(self, at_ms: int, latitude: float, longitude: float) -> None:
        """A missing position is no reading, and nor is the 0° 0° of a receiver without a fix."""
        if abs(latitude) > 90 or not -180 <= longitude <= 360:
            if math.isfinite(latitude + longitude):
                raise ValueError(f"{latitude:g}, {longitude:g} is not a position in degrees")
        elif math.isfinite(latitude) and (latitude or longitude):
            self.add(at_ms, [latitude, longitude])

    def skip(self, line_number: int, cause: object) -> None:
        self.skipped += 1
        self.problem = self.problem or f"line {line_number}: {str(cause)[:200]}"
