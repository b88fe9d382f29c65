"""Class folders to arrays, and the split for validation."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from plankwatch.errors import PlankwatchError, UnusableImageError
from plankwatch.read.decode import open_picture
from plankwatch.read.folders import list_labelled
from plankwatch.read.preprocess import Batch, Preprocessing, preprocess, stack

VALIDATION_SHARE = 0.15


@dataclass(frozen=True)
class Dataset:
    classes: Sequence[str]
    images: Batch
    truth: NDArray[np.intp]  # indices into `classes`

    def __len__(self) -> int:
        return len(self.truth)

    def counts(self) -> NDArray[np.intp]:
        return np.bincount(self.truth, minlength=len(self.classes))

    def subset(self, chosen: NDArray[np.bool_]) -> "Dataset":
        return Dataset(self.classes, Batch(self.images.pixels[chosen], self.images.size_px[chosen]), self.truth[chosen])

    def fingerprints(self) -> NDArray[np.bytes_]:
        """Equal for copies of one picture."""
        return np.array([hashlib.sha256(pixels).digest() for pixels in self.images.pixels])


def load_sets(
    images: Path, validation: Path | None, how: Preprocessing, rng: np.random.Generator, say: Callable[[str], None]
) -> tuple[Dataset, Dataset]:
    """The training and the validation set. No picture is in both, or the filters would be too trusting."""
    everything = _load(images, how, (), say)
    if len(everything.classes) < 2:
        raise PlankwatchError(f"{images} needs readable images in at least two class folders.")
    if validation is None:
        training, held_out = _split(everything, rng)
    else:
        training, held_out = everything, _load(validation, how, everything.classes, say)
        copies = np.isin(held_out.fingerprints(), training.fingerprints())
        if copies.any():
            say(f"Left out {copies.sum()} validation images that are also training images.")
            held_out = held_out.subset(~copies)
    if len(held_out) < 2:
        raise PlankwatchError(f"{validation or images} leaves too few distinct images to validate on. Add images.")
    return training, held_out


def _load(root: Path, how: Preprocessing, classes: Sequence[str], say: Callable[[str], None]) -> Dataset:
    labelled = list_labelled(root, classes)
    if classes and (strange := sorted(set(labelled.values()) - set(classes))):
        raise PlankwatchError(f"{root} has classes with no training images: {', '.join(strange)}.")
    pictures, labels = [], []
    for path, label in labelled.items():
        try:
            pictures.append(preprocess(open_picture(path), how))
            labels.append(label)
        except UnusableImageError as error:
            say(f"Left out {path}: {error}.")
    classes = classes or sorted(set(labels))
    return Dataset(classes, stack(pictures, how), np.array([classes.index(label) for label in labels], np.intp))


def _split(everything: Dataset, rng: np.random.Generator) -> tuple[Dataset, Dataset]:
    fingerprints = everything.fingerprints()
    held_out = np.zeros(len(everything), bool)
    for index in range(len(everything.classes)):
        distinct = np.unique(fingerprints[everything.truth == index])
        size = min(len(distinct) - 1, max(1, round(VALIDATION_SHARE * len(distinct))))
        held_out |= np.isin(fingerprints, rng.choice(distinct, size, replace=False))
    return everything.subset(~held_out), everything.subset(held_out)
