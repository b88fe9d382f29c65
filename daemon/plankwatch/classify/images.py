"""Classifies loose images."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from plankwatch.classify.classes import Labels
from plankwatch.classify.devices import usable_cores, worker_threads
from plankwatch.classify.model import Model
from plankwatch.errors import PlankwatchError
from plankwatch.files import draft_of, printable
from plankwatch.read.folders import list_images
from plankwatch.read.readers import Readers
from plankwatch.science.filters import judge
from plankwatch.tables import csv_writer

_BATCHES_AHEAD = 256


class Scored(NamedTuple):
    paths: list[Path]
    scores: NDArray[np.uint16]
    measures: NDArray[np.int64]


class Prediction(NamedTuple):
    path: Path
    label: str
    probability: float
    accepted: bool


def score_images(paths: Sequence[Path], model: Model, say: Callable[[str], None]) -> Iterator[Scored]:
    """Batches in the order of `paths`. A file that cannot be used is named to `say` and left out."""

    def score(start: int) -> list[Scored]:
        scored = []
        for some, haul in readers.read(paths[start : start + model.batch_size]):
            usable = []
            for path, reading in zip(some, haul.readings, strict=True):
                if reading.problem:
                    say(f"Left out {printable(path)}: {reading.problem}.")
                else:
                    usable.append(path)
            if usable:
                scored.append(Scored(usable, model.score(haul.pictures), haul.measures))
        return scored

    starts = range(0, len(paths), model.batch_size)
    readers = Readers(model.card.preprocessing, most=usable_cores())
    with ThreadPoolExecutor(worker_threads()) as threads, closing(readers):
        for first in range(0, len(starts), _BATCHES_AHEAD):
            yield from chain.from_iterable(threads.map(score, starts[first : first + _BATCHES_AHEAD]))


def classify_images(paths: Sequence[Path], model: Model, say: Callable[[str], None]) -> Iterator[Prediction]:
    labels = Labels(model.card.classes)
    for usable, scores, _ in score_images(paths, model, say):
        indices, probabilities, accepted = (column.tolist() for column in judge(scores, labels.filters))
        yield from map(Prediction, usable, (labels.classes[i].label for i in indices), probabilities, accepted)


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
