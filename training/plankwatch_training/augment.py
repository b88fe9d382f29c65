"""Random changes that leave a ROI's class as it is."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from plankwatch.read.preprocess import Batch, edge_colour
from plankwatch_training.recipes import Augmentation


def augment(images: Batch, how: Augmentation, rng: np.random.Generator) -> list[NDArray[np.float32]]:
    """Turn, warp, blur and relight each picture. Returns float pixels and sizes, in the shapes that came in."""
    count = len(images.pixels)

    def factors(largest: float, channels: int = 1) -> NDArray[np.float32]:
        return np.exp(rng.uniform(-largest, largest, (count, 1, 1, channels)), dtype=np.float32)

    pixels = np.stack([np.asarray(_blur(_warp(one, how, rng), how, rng)) for one in images.pixels]).astype(np.float32)
    if how.gamma:
        pixels[:] = 255 * (pixels / 255) ** factors(how.gamma)
    if how.saturation:
        grey = pixels @ np.full((3, 1), 1 / 3, np.float32)
        pixels = grey + (pixels - grey) * factors(how.saturation)
    # A grey camera's pictures stay grey, and bright ones have little room before faint objects turn white.
    coloured = (images.pixels[:, ::4, ::4, 0] != images.pixels[:, ::4, ::4, 2]).any(axis=(1, 2)).reshape(-1, 1, 1, 1)
    room = 255 / np.maximum(images.pixels[:, ::4, ::4].mean(axis=(1, 2, 3), keepdims=True, dtype=np.float32), 1)
    pixels *= np.minimum(factors(how.gain) * factors(how.tint, 3) ** coloured, room)
    return [pixels.clip(0, 255), images.size_px * factors(how.zoom)[:, 0, 0]]


def _warp(pixels: NDArray[np.uint8], how: Augmentation, rng: np.random.Generator) -> Image.Image:
    side, angle = len(pixels), rng.uniform(0, 2 * np.pi)
    turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]]) * (rng.choice((-1, 1)), 1)
    matrix = (np.eye(2) + rng.uniform(-how.shear, how.shear, (2, 2))) @ turn * np.exp(rng.uniform(-how.zoom, how.zoom))
    if how.fill == "nearest":
        pixels = np.pad(pixels, ((side // 2,) * 2, (side // 2,) * 2, (0, 0)), "edge")
    offset = len(pixels) / 2 - matrix @ np.full(2, side / 2) + rng.uniform(-how.shift, how.shift, 2) * side
    picture = Image.fromarray(pixels)
    coefficients = np.column_stack([matrix, offset]).ravel().tolist()
    return picture.transform(
        (side, side), Image.Transform.AFFINE, coefficients, Image.Resampling.BILINEAR, fillcolor=edge_colour(picture)
    )


def _blur(picture: Image.Image, how: Augmentation, rng: np.random.Generator) -> Image.Image:
    if rng.random() >= how.blurred_share:
        return picture
    side = round(picture.width * rng.uniform(0.3, 0.8))
    return picture.resize((side, side), Image.Resampling.BILINEAR).resize(picture.size, Image.Resampling.BILINEAR)
