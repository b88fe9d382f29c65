"""Classifies loose images, and checks a model against labelled ones."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numpy as np

from plankwatch.classify.classes import Labels
from plankwatch.classify.devices import usable_cores
from plankwatch.classify.model import Model
from plankwatch.errors import PlankwatchError, UnusableImageError
from plankwatch.files import draft_of, printable
from plankwatch.read.decode import open_picture
from plankwatch.read.folders import list_images
from plankwatch.read.labelled import open_labelled
from plankwatch.read.preprocess import preprocess
from plankwatch.science.filters import judge
from plankwatch.science.quality import Quality, measure_quality
from plankwatch.tables import csv_writer

_BATCHES_AHEAD = 256


class Prediction(NamedTuple):
    path: Path
    label: str
    probability: float
    accepted: bool


def classify_images(paths: Sequence[Path], model: Model, say: Callable[[str], None]) -> Iterator[Prediction]:
    """Predictions in the order of `paths`. A file that cannot be used is named to `say` and left out."""
    labels = Labels(model.card.classes)

    def classify(start: int) -> list[Prediction]:
        usable, pictures = [], []
        for path in paths[start : start + model.batch_size]:
            try:
                pictures.append(preprocess(open_picture(path), model.card.preprocessing))
                usable.append(path)
            except UnusableImageError as error:
                say(f"Left out {printable(path)}: {error}.")
        if not usable:
            return []
        indices, probabilities, accepted = (column.tolist() for column in judge(model.score(pictures), labels.filters))
        return list(map(Prediction, usable, (labels.classes[i].label for i in indices), probabilities, accepted))

    starts = range(0, len(paths), model.batch_size)
    with ThreadPoolExecutor(usable_cores()) as threads:
        for first in range(0, len(starts), _BATCHES_AHEAD):
            for predictions in threads.map(classify, starts[first : first + _BATCHES_AHEAD]):
                yield from predictions


def classify_to_csv(images: Path, model: Model, output: Path, say: Callable[[str], None]) -> int:
    """Returns the number of images classified."""
    paths = list_images(images)
    if output.exists() and output.suffix.lower() != ".csv":
        raise PlankwatchError(f"{output} exists and is not a .csv file, so it is left alone. Choose another name.")
    classified = 0
    with draft_of(output, overwrite=True) as draft, draft.open("w", newline="", encoding="utf-8") as file:
        write_row = csv_writer(file, [*Prediction._fields, "model", "notice"])
        for path, label, probability, accepted in classify_images(paths, model, say):
            write_row([printable(path), label, round(probability, 6), accepted, model.sha256, model.card.notice])
            classified += 1
        if not classified:
            raise PlankwatchError(f"No image in {images} could be read.")
    return classified


def evaluate(images: Path, model: Model, say: Callable[[str], None]) -> Quality:
    """Compare the model with labelled images. Those of a class that it does not have count as mistakes."""
    label_of = {name: c.label for name, c in model.card.class_by_name().items()}
    names = Labels(model.card.classes).names
    with open_labelled(images, say, label_of) as labelled:
        truth = {image.path: label_of.get(image.label, image.label) for image in labelled}
        unknown = sorted(set(truth.values()) - set(names))
        if set(truth.values()).isdisjoint(names):
            raise PlankwatchError(f"No folder or label in {images} is a class of the model: {', '.join(names)}.")
        if unknown:
            say(f"These are not classes of the model, so their images count as mistakes: {', '.join(unknown)}.")
        if not (predictions := list(classify_images(list(truth), model, say))):
            raise PlankwatchError(f"No image in {images} could be read.")
    index = {name: number for number, name in enumerate(names + unknown)}
    return measure_quality(
        list(index),
        np.array([index[truth[p.path]] for p in predictions]),
        np.array([index[p.label] for p in predictions]),
        np.array([p.accepted for p in predictions]),
    )
