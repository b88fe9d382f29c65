"""The one preprocessing function, shared by training and every way of classifying."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from pydantic import BaseModel, Field


class Preprocessing(BaseModel, frozen=True, extra="forbid"):
    """How a model wants its pictures. It travels in the model file."""

    side_px: int = Field(ge=16, le=1024)
    fit: Literal["stretch"] = "stretch"
    channels: Literal["RGB"] = "RGB"


class Prepared(NamedTuple):
    """One picture, ready for a batch."""

    pixels: bytes  # side × side × RGB
    width_px: int
    height_px: int


class Batch(NamedTuple):
    """A model's two inputs, under their names in the graph."""

    pixels: NDArray[np.uint8]  # (n, side, side, 3)
    size_px: NDArray[np.float32]  # (n, 2): the original width and height, which stretching would otherwise lose


def preprocess(picture: Image.Image, how: Preprocessing) -> Prepared:
    """Stretch an RGB picture to the model's square. Scaling of the values happens inside the model."""
    square = picture.resize((how.side_px, how.side_px), Image.Resampling.BILINEAR, reducing_gap=2.0)
    return Prepared(square.tobytes(), *picture.size)


def stack(pictures: Sequence[Prepared], how: Preprocessing) -> Batch:
    pixels = np.frombuffer(b"".join(picture.pixels for picture in pictures), np.uint8)
    sizes = np.array([(picture.width_px, picture.height_px) for picture in pictures], np.float32)
    return Batch(pixels.reshape(-1, how.side_px, how.side_px, 3), sizes.reshape(-1, 2))
