"""Which images each run of the experiment trains, validates and tests on (Kloster et al. 2020, table 4)."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import permutations
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from plankwatch_training.pictures import Rows
from plankwatch_training.split import first_of_each, ranks_in_class, stratified

_VALIDATION_SHARE = 0.2


@dataclass(frozen=True)
class Design:
    recipes: Sequence[str] = ("kloster-vgg16-1fc",)
    shares: Sequence[float] = (1.0, 0.1)
    folds: int = 4
    replicates: int | None = None  # None for the paper's: 3 on the whole set, and 5 on a share of it
    least_images: int = 40  # that a class needs in every set


class Run(NamedTuple):
    share: float
    trained_on: str
    tested_on: str
    repeat: int  # the fold within a set, or the replicate between two; from 1
    training: Rows
    validation: Rows
    test: Rows


def plan_runs(design: Design, sets: Mapping[str, Rows], truth: NDArray[np.intp], seed: int) -> Iterator[Run]:
    """Every split is class by class. Each recipe and masking gets these same runs."""
    rng = np.random.default_rng(seed)

    def reduced(rows: Rows, share: float) -> Rows:
        wanted = np.maximum(design.folds, np.round(share * np.bincount(truth[rows])))
        return rows[first_of_each(truth[rows], wanted, rng)]

    def run(share: float, source: str, target: str, repeat: int, rows: Rows, test: Rows) -> Run:
        held_out = stratified(truth[rows], _VALIDATION_SHARE, rng)
        return Run(share, source, target, repeat + 1, rows[~held_out], rows[held_out], test)

    for share in design.shares:
        for name, whole in sets.items():
            rows = reduced(whole, share)
            folds = (ranks_in_class(truth[rows], rng) + truth[rows]) % design.folds
            for fold in range(design.folds):
                yield run(share, name, name, fold, rows[folds != fold], rows[folds == fold])
        for source, target in permutations(sets, 2):
            for replicate in range(design.replicates or (3 if share == 1 else 5)):
                yield run(share, source, target, replicate, reduced(sets[source], share), reduced(sets[target], share))
