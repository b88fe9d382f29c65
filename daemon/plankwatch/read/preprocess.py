"""The one preprocessing function, shared by training and every way of classifying."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageStat

from plankwatch.model_options import Fill, Fit, Resampling

_RESAMPLING = {
    "nearest": Image.Resampling.NEAREST,
    "bilinear": Image.Resampling.BILINEAR,
    "bicubic": Image.Resampling.BICUBIC,
}


@dataclass(frozen=True)
class Preprocessing:
    """How a model wants its pictures. It travels in the model file. Readers start sooner without pydantic."""

    __pydantic_config__ = {"extra": "forbid"}

    side_px: int
    fit: Fit = "stretch"
    fill: Fill = "edge"
    resampling: Resampling = "bilinear"
    middle_share: float = 1.0  # of the ROI's length that is kept, for cameras with wide margins
    channels: Literal["RGB"] = "RGB"

    def __post_init__(self) -> None:
        if not (16 <= self.side_px <= 1024 and 0 < self.middle_share <= 1):
            raise ValueError("side_px must be from 16 to 1024, and middle_share over 0 and at most 1.")


class Prepared(NamedTuple):
    """One picture, ready for a batch."""

    pixels: bytes  # side × side × RGB
    width_px: int
    height_px: int


class Batch(NamedTuple):
    """A model's two inputs, under their names in the graph."""

    pixels: NDArray[np.uint8]  # (n, side, side, 3)
    size_px: NDArray[np.float32]  # (n, 2): the original width and height, which scaling would otherwise lose

    def take(self, rows: Sequence[int] | slice) -> "Batch":
        return Batch(self.pixels[rows], self.size_px[rows])


def preprocess(picture: Image.Image, how: Preprocessing) -> Prepared:
    """Bring an RGB picture to the model's square. Grey conversion and scaling of the values happen in the model."""
    side, (width, height) = how.side_px, picture.size
    if how.fit == "stretch":
        kept, size = (width * how.middle_share, height * how.middle_share), (side, side)
    else:
        length = max(max(width, height) * how.middle_share, side if how.fit == "centre" else 0)
        kept = min(width, length), min(height, length)
        size = max(1, round(kept[0] * side / length)), max(1, round(kept[1] * side / length))
    left, top = (width - kept[0]) / 2, (height - kept[1]) / 2
    box = (left, top, width - left, height - top)
    scaled = picture.resize(size, _RESAMPLING[how.resampling], box, reducing_gap=2.0)
    if size == (side, side):
        return Prepared(scaled.tobytes(), width, height)
    square = Image.new("RGB", (side, side), _fill_colour(picture, how.fill))
    square.paste(scaled, ((side - size[0]) // 2, (side - size[1]) // 2))
    return Prepared(square.tobytes(), width, height)


def stack(pictures: Sequence[Prepared], how: Preprocessing) -> Batch:
    pixels = np.frombuffer(b"".join(picture.pixels for picture in pictures), np.uint8)
    sizes = np.array([(picture.width_px, picture.height_px) for picture in pictures], np.float32)
    return Batch(pixels.reshape(-1, how.side_px, how.side_px, 3), sizes.reshape(-1, 2))


def blank_batch(size: int, how: Preprocessing) -> Batch:
    return stack([Prepared(bytes(how.side_px**2 * 3), how.side_px, how.side_px)] * size, how)


def edge_colour(picture: Image.Image) -> tuple[int, ...]:
    """The background: the median of the corners and the middles of the sides, far quicker than the whole edge."""
    right, bottom = picture.width - 1, picture.height - 1
    places = [(x, y) for x in (0, right // 2, right) for y in (0, bottom // 2, bottom)]
    del places[4]
    return tuple(sorted(band)[4] for band in zip(*map(picture.getpixel, places), strict=True))


def _fill_colour(picture: Image.Image, fill: Fill) -> str | tuple[int, ...]:
    if fill == "median":
        return tuple(ImageStat.Stat(picture).median)
    return edge_colour(picture) if fill == "edge" else fill
