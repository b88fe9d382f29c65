"""A virtual slide, read by region."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyvips
from numpy.typing import NDArray

from plankwatch.errors import PlankwatchError


class Box(NamedTuple):
    left: int
    top: int
    width: int
    height: int


class Slide:
    """libvips reads a tiled TIFF in place, and unpacks any other large image into a temporary file."""

    def __init__(self, path: Path) -> None:
        self._path = path
        pyvips.cache_set_max(0)  # It would keep every slide's temporary file.
        try:
            image = pyvips.Image.new_from_file(str(path), fail_on="truncated")
        except pyvips.Error as error:
            raise self._unreadable(error) from error
        if image.format not in ("uchar", "ushort"):
            raise PlankwatchError(f"{path} has {image.format} samples. Save it with 8 or 16 bits.")
        image = (image >> 8).cast("uchar") if image.format == "ushort" else image
        self._image = image[:3] if image.bands >= 3 else image[0]

    def box_around(self, corners: NDArray[np.float64], margin_px: int) -> Box:
        """The pixels within `margin_px` of the corners, as far as the slide goes."""
        size = (self._image.width, self._image.height)
        start = np.clip(np.floor(corners.min(axis=0)) - margin_px, 0, size)
        end = np.clip(np.ceil(corners.max(axis=0)) + 1 + margin_px, 0, size)
        return Box(*map(int, (*start, *(end - start))))

    def read(self, box: Box) -> NDArray[np.uint8]:
        """As (height, width, 1 or 3)."""
        try:
            data = self._image.crop(*box).write_to_memory()
        except pyvips.Error as error:
            raise self._unreadable(error) from error
        return np.frombuffer(data, np.uint8).reshape(box.height, box.width, -1)

    def _unreadable(self, error: pyvips.Error) -> PlankwatchError:
        return PlankwatchError(f"Cannot read the slide {self._path}: {' '.join(str(error).split())[:300]}")
