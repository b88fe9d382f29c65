"""What goes into the ledger, and what comes out."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from plankwatch.autodeck.clock import Dating, folder_middle_ms, nearest_instant_ms
from plankwatch.files import TRY_AGAIN, Stamp
from plankwatch.science.shift import Shift

LogKind = Literal["frames", "sensors", "navigation"]
MEASURES = ("light", "sharpness", "width_px", "height_px", "length_px", "area_px")
OTHER_MODEL = -2  # in place of the size of a file that an earlier model classified


class TowRecord(NamedTuple):
    tow_id: int
    name: str
    source: str


class FolderRecord(NamedTuple):
    folder_id: int
    tow_id: int
    within_tow: str
    day: int
    hour: int
    witnessed_ms: int | None = None
    year_setting: int | None = None
    true_year: int | None = None
    clock_offset_ms: int = 0
    dating: Dating | None = None

    @property
    def middle_ms(self) -> int:
        """On the instrument's clock."""
        assert self.dating, "A folder is dated before its first ROI or frame is read."
        return folder_middle_ms(self.day, self.hour, self.dating._replace(year=self.true_year or self.dating.year))

    def instants_ms(self, clocks_ms: NDArray[np.int64]) -> NDArray[np.int64]:
        """Capture times, from the times of day in its names or its frame log."""
        return nearest_instant_ms(clocks_ms, self.middle_ms) + self.clock_offset_ms


class LogRecord(NamedTuple):
    """A row of `log_files`, where its fields are explained."""

    log_id: int  # 0 until it is stored
    kind: LogKind
    name: str
    folder_id: int | None = None
    settings: str | None = None
    channels: Sequence[str] = ()
    stamp: Stamp = TRY_AGAIN
    offset_bytes: int = 0
    checksum: int = 0
    lines: int = 0
    last_ms: int | None = None
    readings: int = 0
    skipped: int = 0
    problem: str | None = None
    refusal: str | None = None

    @property
    def key(self) -> tuple[str, str | int]:
        return self.kind, self.folder_id or self.name

    @property
    def complaint(self) -> str | None:
        """What the watch should hear of it. A few garbled lines are normal on a ship."""
        if self.refusal:
            return f"{self.name} cannot be used: {self.refusal}."
        if self.skipped > 0.05 * self.readings:
            return f"{self.name} has {self.skipped:,} bad lines to {self.readings:,} readings, such as {self.problem}."
        return None

    def read_with(self, settings: str) -> "LogRecord":
        """With other settings than before, the file is read from its start."""
        return self if settings == self.settings else self._replace(settings=settings, stamp=TRY_AGAIN, offset_bytes=0)


class Classified(NamedTuple):
    """Columns of equal length."""

    folder_id: Sequence[int]
    name: Sequence[str]
    size_bytes: Sequence[int]
    modified_ns: Sequence[int]
    clock_ms: Sequence[int]
    measures: NDArray[np.integer]  # a column for each of MEASURES
    scores: NDArray[np.uint16]


class Rejected(NamedTuple):
    folder_id: int
    name: str
    size_bytes: int
    modified_ns: int
    reason: str


class Counts(NamedTuple):
    """Columns of equal length. Each row stands for `n` ROIs, which is negative for ones that were withdrawn."""

    tow_id: NDArray[np.int64]
    captured_ms: NDArray[np.int64]
    class_index: NDArray[np.int64]
    accepted: NDArray[np.int64]  # 0 or 1
    n: NDArray[np.int64]


class ShiftUpdate(NamedTuple):
    """What has changed in one tow's shift monitor."""

    tow_id: int
    whole: Shift
    windows: dict[int, Shift]  # by the window's end, in ms; one with no ROIs is removed
    complete: bool  # whether `windows` is all there is
