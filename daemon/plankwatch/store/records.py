"""What goes into the ledger, and what comes out."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from plankwatch.autodeck.clock import Dating
from plankwatch.science.shift import Shift

Stamp = tuple[int, int]  # a file's size in bytes and modification time in nanoseconds
TRY_AGAIN: Stamp = (-1, 0)  # matches no file, so that the next full scan looks again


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
    dating: Dating | None = None


class Classified(NamedTuple):
    folder_id: int
    name: str
    size_bytes: int
    modified_ns: int
    clock_ms: int
    width_px: int
    height_px: int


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
