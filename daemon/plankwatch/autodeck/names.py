"""The names of Autodeck's files and folders."""

import re
from datetime import datetime, time
from pathlib import Path
from typing import NamedTuple

DAY_MS = 86_400_000
IMAGE_SUFFIXES = (".tif", ".tiff", ".png", ".jpg", ".jpeg", ".bmp", ".gif", ".webp")
NOT_TOW_DATA = ("trrois", "autoid")
DAY_FOLDER = re.compile(r"d(\d{1,3})", re.IGNORECASE | re.ASCII)
HOUR_FOLDER = re.compile(r"h([01]?\d|2[0-3])", re.IGNORECASE | re.ASCII)
FRAME_LOG = re.compile(rf"({HOUR_FOLDER.pattern})ctd\.dat", re.IGNORECASE | re.ASCII)

# Copies made for training may start with their cruise, day and hour, and may have lost their leading zeros.
_START = r"(?:[\w-]*d\d{1,3}[._-]?h\d{1,2}[._-]?)?roi"
_ROI = re.compile(_START + r"(\d*)\.(\d{10}|[1-9]\d{0,8}|0)\.[a-z]+", re.IGNORECASE | re.ASCII)
_ROI_START = re.compile(_START, re.IGNORECASE | re.ASCII)


class RoiName(NamedTuple):
    """What tells one ROI of an hour folder from another, however its name is spelt."""

    clock_ms: int  # since midnight, on the instrument's clock
    index_in_frame: int
    thread: str  # the VPR II's processing thread; empty on other instruments


def is_meant_as_roi(name: str) -> bool:
    """False for stray files, which are none of our business."""
    return name.lower().endswith(IMAGE_SUFFIXES) and _ROI_START.match(name) is not None


def parse_roi_name(name: str) -> RoiName | None:
    """None if the name holds no time of day."""
    if not (match := _ROI.fullmatch(name)):
        return None
    clock_ms, index = divmod(int(match[2]), 100)
    return RoiName(clock_ms, index, match[1]) if clock_ms < DAY_MS else None


def clock_ms_of(moment: datetime | time) -> int:
    return ((moment.hour * 60 + moment.minute) * 60 + moment.second) * 1000 + moment.microsecond // 1000


def roi_path(tow: Path, moment: datetime, index_in_frame: int) -> Path:
    """Where Autodeck saves a ROI when 1 January is day 0 and its PC keeps the instrument's time."""
    day = moment.timetuple().tm_yday - 1
    return tow / f"d{day:03}" / f"h{moment.hour:02}" / f"roi.{clock_ms_of(moment):08}{index_in_frame:02}.tif"


def frame_log_path(hour_folder: Path) -> Path:
    """The sensor file that Autodeck keeps beside an hour folder, one line a frame."""
    return hour_folder.with_name(f"{hour_folder.name}ctd.dat")
