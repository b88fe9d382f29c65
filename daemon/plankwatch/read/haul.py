"""Files to a batch for the model, with all else that is measured from their pixels. This is a reader process's work."""

import faulthandler
import os
import time
import zlib
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from plankwatch.errors import RefusedImageError, UnusableImageError
from plankwatch.files import TRY_AGAIN, Stamp, stamp_of
from plankwatch.read.decode import Decoded, decode_generally, decode_plainly, read_file
from plankwatch.read.preprocess import Batch, Preprocessing, preprocess, stack
from plankwatch.science.looks import measure_looks
from plankwatch.science.size import measure_sizes, sample_grid

TIME_LIMIT_S = 5.0  # for decoding one file
_MOST_S = 0.5  # for a haul, so that a slow share is not taken for one that hangs
_ZERO_TAIL = bytes(32)


class Reading(NamedTuple):
    """What one look at a file showed. Only a file without a problem gave a picture."""

    stamp: Stamp
    problem: str | None = None
    state: Literal["final", "may change", "gone"] = "final"  # Waiting cannot change a final one.
    checksum: int = 0  # of one that may change
    ends_in_zeros: bool = False


class Haul(NamedTuple):
    readings: list[Reading]
    pictures: Batch  # of the readings without a problem, in their order
    measures: NDArray[np.int64]  # (pictures, 6): light, sharpness, width, height, length and area

    def only(self, rows: Sequence[int]) -> "Haul":
        """With only these of its pictures."""
        if len(rows) == len(self.measures):
            return self
        return Haul(self.readings, self.pictures.take(rows), self.measures[rows])


def read_files(paths: Sequence[str], within: Path | None, how: Preprocessing) -> Haul:
    """As many of the first files as it reads in a moment, and at least one. Links may lead only `within` a folder."""
    readings, pictures, grids, deadline = [], [], [], time.monotonic() + _MOST_S
    for path in paths:
        reading, picture = _read(path, within)
        readings.append(reading)
        if picture:
            pictures.append(preprocess(picture, how))
            grids.append(sample_grid(picture))
        if time.monotonic() > deadline:
            break
    batch = stack(pictures, how)
    if not pictures:
        return Haul(readings, batch, np.empty((0, 6), np.int64))
    looks = measure_looks(*batch)
    return Haul(readings, batch, np.hstack([looks, measure_sizes(grids, looks[:, 2:])]))


def refusal(path: str, reason: str) -> Reading:
    with suppress(OSError):
        return Reading(stamp_of(os.stat(path, follow_symlinks=os.path.exists(path))), reason)
    return Reading(TRY_AGAIN, reason)


def _read(path: str, within: Path | None) -> tuple[Reading, Image.Image | None]:
    try:
        data, status = read_file(path, within)
    except RefusedImageError as error:
        return refusal(path, str(error)), None
    except OSError as error:
        state: Literal["gone", "may change"] = "gone" if isinstance(error, FileNotFoundError) else "may change"
        return Reading(TRY_AGAIN, f"cannot be read: {error.strerror}", state), None
    picture, problem = None, None
    try:
        picture, surely_whole = decode_plainly(data) or _decode_in_time(data)
        if surely_whole:
            return Reading(stamp_of(status)), picture
    except RefusedImageError as error:
        return Reading(stamp_of(status), str(error)), None
    except UnusableImageError as error:
        problem = str(error)
    return Reading(stamp_of(status), problem, "may change", zlib.crc32(data), data.endswith(_ZERO_TAIL)), picture


def _decode_in_time(data: bytes) -> Decoded:
    """Nothing but the end of its process stops a decoder that hangs."""
    faulthandler.dump_traceback_later(TIME_LIMIT_S, exit=True)
    try:
        return decode_generally(data)
    finally:
        faulthandler.cancel_dump_traceback_later()
