"""Labelled images to a training and a validation set that share no picture."""

import hashlib
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from plankwatch.classify.classes import require_class
from plankwatch.errors import PlankwatchError
from plankwatch.files import printable
from plankwatch.model_options import Split
from plankwatch.read.labelled import Labelled, open_labelled, rename_classes
from plankwatch.read.preprocess import Preprocessing
from plankwatch_training.pictures import Pictures, Rows, find_middle_share, prepare_pictures
from plankwatch_training.progress import Say
from plankwatch_training.split import hold_out

_COPIES_NAMED = 10


@dataclass(frozen=True)
class Sources:
    """Each path is class folders, a table of paths and labels, or an EcoTaxa export."""

    images: Path
    validation: Path | None = None
    split: Split = "auto"
    class_level: int | None = None
    merges: Mapping[str, Sequence[str]] = field(default_factory=dict)
    ignored: Sequence[str] = ()


@dataclass(frozen=True)
class Dataset:
    classes: Sequence[str]
    how: Preprocessing
    pictures: Pictures
    truth: NDArray[np.intp]  # for each row of `pictures`, an index into `classes`
    training: Rows
    validation: Rows
    split: str

    def counts(self, rows: Rows) -> NDArray[np.intp]:
        return np.bincount(self.truth[rows], minlength=len(self.classes))

    def fingerprint(self) -> str:
        digest = hashlib.sha256(repr(self.classes).encode())
        for rows in (self.training, self.validation):
            digest.update(b"".join(self.pictures.fingerprints[row] for row in rows) + self.truth[rows].tobytes())
        return digest.hexdigest()


def load_dataset(
    sources: Sources, how: Preprocessing, file: Path, rng: np.random.Generator, say: Say, *, find_margin: bool = False
) -> Dataset:
    """The prepared pictures are kept in `file`."""
    with ExitStack() as opened:
        found = opened.enter_context(open_labelled(sources.images, say, (), sources.class_level))
        names = sorted({image.label for image in found})
        extra: list[Labelled] = []
        if sources.validation:
            extra = opened.enter_context(open_labelled(sources.validation, say, names, sources.class_level))
        for name in (*(old for olds in sources.merges.values() for old in olds), *sources.ignored):
            require_class(name, [*names, *{image.label for image in extra}], "--merge or --ignore")
        found, extra = (
            rename_classes([image for image in part if image.label not in sources.ignored], sources.merges)
            for part in (found, extra)
        )
        _check_classes(found, extra, sources)
        if find_margin and (share := find_middle_share(found)) < 1:
            say(f"The objects lie in the middle {share:.0%} of these ROIs, so the rest is cut off (--middle-share).")
            how = replace(how, middle_share=share)
        pictures = prepare_pictures(found + extra, how, file, say)

    rows = distinct_rows(pictures, say)
    own = {image.path for image in found}
    is_extra = np.array([pictures.images[row].path not in own for row in rows], bool)
    found, extra = ([pictures.images[row] for row in part] for part in (rows[~is_extra], rows[is_extra]))
    classes = _check_classes(found, extra, sources)
    index = {name: number for number, name in enumerate(classes)}
    truth = np.array([index.get(image.label, -1) for image in pictures.images])
    held_out, split = (is_extra, "a set of their own")
    if not sources.validation:
        held_out, split = hold_out(found, truth[rows], sources.split, rng)
    if held_out.sum() < 2:
        raise PlankwatchError(
            f"{sources.validation or sources.images} leaves too few distinct images to validate on. Add images."
        )
    return Dataset(classes, how, pictures, truth, rows[~held_out], rows[held_out], split)


def distinct_rows(pictures: Pictures, say: Say) -> Rows:
    """The first copy of each picture, so that none can cross a split. One with two labels is left out altogether."""
    copies = defaultdict(list)
    for row, fingerprint in enumerate(pictures.fingerprints):
        copies[fingerprint].append(row)
    kept, repeated = [], []
    for rows in copies.values():
        images = [pictures.images[row] for row in rows]
        if len({image.label for image in images}) > 1:
            places = " and ".join(f"{printable(image.path)} ({image.label})" for image in images[:_COPIES_NAMED])
            say(f"Left out one picture with conflicting labels: {places}.")
        else:
            kept.append(rows[0])
            repeated += [f"{printable(image.path)} is {printable(images[0].path)}" for image in images[1:]]
    if repeated:
        more = ["and so on"] if len(repeated) > _COPIES_NAMED else []
        say("\n  ".join([f"Left out {len(repeated):,} copies of other images:", *repeated[:_COPIES_NAMED], *more]))
    return np.array(kept, np.intp)


def _check_classes(found: Sequence[Labelled], extra: Sequence[Labelled], sources: Sources) -> list[str]:
    classes = sorted({image.label for image in found})
    if len(classes) < 2:
        raise PlankwatchError(
            f"{sources.images} needs readable images of at least two classes, and has: {', '.join(classes) or 'none'}. "
            "If the class folders lie deeper, set --class-level."
        )
    if strange := sorted({image.label for image in extra} - set(classes)):
        raise PlankwatchError(
            f"{sources.validation} has classes with no training images: {', '.join(strange)}. Use --merge or --ignore."
        )
    return classes
