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
        return np.exp(rng.uniform(-largest, largest, (count, 1, channels)), dtype=np.float32)

    warped = [_blur(_warp(one, how, rng), how, rng) for one in images.pixels]
    curves = 255 * (np.arange(256, dtype=np.float32) / 255) ** factors(how.gamma)[:, 0]
    saturation = factors(how.saturation)
    # A grey camera's pictures stay grey, and bright ones have little room before faint objects turn white.
    sample = images.pixels[:, ::4, ::4].reshape(count, -1, 3)
    coloured = (sample[..., :1] != sample[..., 2:]).any(axis=1, keepdims=True)
    room = 255 / np.maximum(sample.mean(axis=(1, 2), keepdims=True, dtype=np.float32), 1)
    gains = np.minimum(factors(how.gain) * factors(how.tint, 3) ** coloured, room)
    mixes = (saturation * np.eye(3, dtype=np.float32) + (1 - saturation) / 3) * gains

    pixels = np.empty(images.pixels.shape, np.float32)
    for changed, picture, curve, mix in zip(pixels.reshape(count, -1, 3), warped, curves, mixes, strict=True):
        np.clip(curve.take(np.asarray(picture).reshape(-1, 3)) @ mix, 0, 255, out=changed)
    return [pixels, images.size_px * factors(how.zoom)[:, 0]]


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
