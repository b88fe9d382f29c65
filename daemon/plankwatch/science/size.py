"""A ROI's apparent size. The distance to the lens is unknown, so its true size is too."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from PIL import Image

_GRID = 64
_EDGE = np.flatnonzero(np.pad(np.zeros((_GRID - 2, _GRID - 2)), 1, constant_values=1))[::3]
_Y, _X = (np.indices((_GRID, _GRID), np.float32).reshape(2, -1) + 0.5) / _GRID - 0.5
_MOMENTS = np.column_stack([np.ones_like(_X), _X, _Y, _X * _X, _Y * _Y, _X * _Y])
_OF_PEAK = 0.25
_OF_NOISE = 5


def sample_grid(picture: Image.Image) -> bytes:
    """Green at 64 × 64 points. Points, unlike means, do not thicken a thin limb, and no model has a say in them."""
    return picture.resize((_GRID, _GRID), Image.Resampling.NEAREST).tobytes("raw", "G")


def measure_sizes(grids: Sequence[bytes], size_px: NDArray[np.int64]) -> NDArray[np.int64]:
    """(n, 2): length and area in pixels, of all that has a quarter of the peak contrast to the ROI's edge.

    Length is the long axis of the ellipse with the same second moments, as in ZooProcess.
    """
    green = np.frombuffer(b"".join(grids), np.uint8).reshape(len(grids), -1)
    edge = np.sort(green[:, _EDGE], axis=1).astype(np.int16)
    lower, background, upper = edge[:, [len(_EDGE) // 4, len(_EDGE) // 2, 3 * len(_EDGE) // 4]].T
    contrast = np.abs(green - background[:, None])
    peak, noise = contrast.max(axis=1), np.minimum(background - lower, upper - background)
    least = np.maximum(_OF_PEAK * peak, np.minimum(_OF_NOISE * noise, peak / 2)).astype(np.int16)
    points, *sums = ((contrast > least[:, None]).astype(np.float32) @ _MOMENTS).astype(float).T
    x, y, xx, yy, xy = (total / np.maximum(points, 1) for total in sums)
    width, height = size_px.T
    cell = 1 / (12 * _GRID**2)  # the variance within one point's own cell
    across, down, skew = (xx - x * x + cell) * width**2, (yy - y * y + cell) * height**2, (xy - x * y) * width * height
    length = 4 * np.sqrt((across + down) / 2 + np.hypot((across - down) / 2, skew)) * (points > 0)
    sizes: NDArray[np.int64] = np.rint(
        np.column_stack([length.clip(max=65_535), points * width * height / _GRID**2])
    ).astype(np.int64)
    return sizes
