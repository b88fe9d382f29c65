"""Prepared pictures in a file, so that a set may be larger than memory."""

import hashlib
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from plankwatch.classify.devices import usable_cores
from plankwatch.errors import PlankwatchError, UnusableImageError
from plankwatch.files import printable
from plankwatch.read.decode import open_picture
from plankwatch.read.labelled import Labelled
from plankwatch.read.preprocess import Batch, Prepared, Preprocessing, edge_colour, preprocess
from plankwatch_training.progress import Say, tracked

Rows = NDArray[np.intp]
_MIDDLE_SHARES = (0.6, 0.7, 0.8, 0.9)
_KEPT_CONTRAST = 0.96


@dataclass(frozen=True)
class Pictures:
    """The readable images, row by row."""

    images: Sequence[Labelled]
    pixels: NDArray[np.uint8]  # mapped from the file
    size_px: NDArray[np.float32]
    fingerprints: Sequence[bytes]  # equal for copies of one picture

    def batch(self, rows: Rows) -> Batch:
        return Batch(np.asarray(self.pixels[rows]), self.size_px[rows])

    def batches(self, rows: Rows, size: int = 16) -> Iterator[Batch]:
        return (self.batch(rows[start : start + size]) for start in range(0, len(rows), size))


def prepare_pictures(images: Sequence[Labelled], how: Preprocessing, file: Path, say: Say) -> Pictures:
    """Preprocess every image into `file`. One that cannot be used is named and left out."""

    def prepare(image: Labelled) -> Prepared | UnusableImageError:
        try:
            return preprocess(open_picture(image.path), how)
        except UnusableImageError as error:
            return error

    usable, sizes, fingerprints, problems = [], [], [], []
    with file.open("wb") as output, ThreadPoolExecutor(usable_cores()) as threads:
        for start in tracked(range(0, len(images), 64), "Reading"):
            chunk = images[start : start + 64]
            for image, prepared in zip(chunk, threads.map(prepare, chunk), strict=True):
                if isinstance(prepared, UnusableImageError):
                    problems.append(f"{printable(image.path)}: {prepared}")
                    continue
                output.write(prepared.pixels)
                usable.append(image)
                sizes.append(prepared[1:])
                fingerprints.append(hashlib.sha256(prepared.pixels + repr(sizes[-1]).encode()).digest()[:16])
    if not usable:
        raise PlankwatchError(f"None of the {len(images):,} images can be read. The first is {problems[0]}.")
    for problem in problems:
        say(f"Left out {problem}.")
    pixels = np.memmap(file, np.uint8, "r", shape=(len(usable), how.side_px, how.side_px, 3))
    return Pictures(usable, pixels, np.array(sizes, np.float32), fingerprints)


def find_middle_share(images: Sequence[Labelled]) -> float:
    """The least share of a ROI's length that holds nearly all of the objects, on a dark or a bright background."""
    offsets = np.abs(np.linspace(-1, 1, 60))
    inside = np.maximum.outer(offsets, offsets) <= np.reshape(_MIDDLE_SHARES, (-1, 1, 1))
    kept = []
    for image in images[:: 1 + len(images) // 1000]:
        with suppress(UnusableImageError):
            small = open_picture(image.path).resize((60, 60), Image.Resampling.BILINEAR)
            contrast = np.abs(np.asarray(small, np.float32) - edge_colour(small)).mean(axis=2)
            contrast[contrast < contrast.max() / 8] = 0
            kept.append((contrast * inside).sum(axis=(1, 2)) / max(contrast.sum(), 1))
    means = np.mean(kept, axis=0) if kept else np.zeros(len(inside))
    return next((share for share, mean in zip(_MIDDLE_SHARES, means, strict=True) if mean >= _KEPT_CONTRAST), 1.0)
