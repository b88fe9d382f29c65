"""Random changes that leave a ROI's class as it is."""

import numpy as np
from PIL import Image

from plankwatch.read.preprocess import Batch

_ZOOM, _SHEAR, _SHIFT, _GAIN, _TINT = 0.12, 0.15, 0.05, 0.3, 0.06


def augment(images: Batch, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Flip, turn, warp and relight each picture. Returns float pixels and sizes, in the shapes that came in."""
    count, side = images.pixels.shape[:2]
    pixels = np.empty(images.pixels.shape, np.float32)
    size_px = images.size_px * np.exp(rng.uniform(-_ZOOM, _ZOOM, (count, 1)), dtype=np.float32)
    centre = np.full(2, side / 2)
    for index, original in enumerate(images.pixels):
        spread = np.array([[_ZOOM, _SHEAR], [_SHEAR, _ZOOM]])
        matrix = (np.eye(2) + rng.uniform(-spread, spread)) * rng.choice((-1, 1), 2)
        if rng.random() < 0.5:  # With the flips, this gives all four quarter turns.
            matrix = matrix[:, ::-1]
            size_px[index] = size_px[index, ::-1]
        offset = centre - matrix @ centre + rng.uniform(-_SHIFT, _SHIFT, 2) * side
        background = tuple(int(value) for value in np.median(original[[0, -1]], axis=(0, 1)))
        warped = Image.fromarray(original).transform(
            (side, side),
            Image.Transform.AFFINE,
            np.column_stack([matrix, offset]).ravel().tolist(),
            Image.Resampling.BILINEAR,
            fillcolor=background,
        )
        pixels[index] = np.asarray(warped)
    light = rng.uniform(-_GAIN, _GAIN, (count, 1, 1, 1)) + rng.uniform(-_TINT, _TINT, (count, 1, 1, 3))
    return np.minimum(pixels * np.exp(light, dtype=np.float32), 255), size_px
