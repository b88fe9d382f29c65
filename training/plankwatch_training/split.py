"""Holds out validation images: whole days or cruises where they are known."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from plankwatch.errors import PlankwatchError
from plankwatch.model_options import Split
from plankwatch.read.labelled import Labelled

VALIDATION_SHARE = 0.15
_LEAST_KEPT = 0.5  # of each class, for training


def hold_out(
    images: Sequence[Labelled], truth: NDArray[np.intp], split: Split, rng: np.random.Generator
) -> tuple[NDArray[np.bool_], str]:
    """Which images validate, and how they were chosen.

    Images of one day are alike, so filters that were set on a random split are too trusting.
    """
    days = [image.day and f"{image.cruise}/{image.day}" for image in images]
    for unit, keys in (("day", days), ("cruise", [image.cruise for image in images])):
        if split not in (unit, "auto"):
            continue
        held_out = _whole_groups(np.array(keys), truth, rng)
        represented = np.isin(truth, truth[held_out]).mean()
        if split == "auto" and not (held_out.mean() >= VALIDATION_SHARE / 2 and represented >= 0.9):
            continue
        if not any(keys):
            raise PlankwatchError(f"No image's {unit} is known. Use a table with a `{unit}` column, or --split random.")
        if not held_out.any():
            raise PlankwatchError(f"No {unit} can be held out without most of some class. Use --split random.")
        chosen = {key for key, out in zip(keys, held_out, strict=True) if out}
        return held_out, f"{len(chosen)} of {len(set(keys) - {''})} {unit}s"
    return stratified(truth, VALIDATION_SHARE, rng), f"{VALIDATION_SHARE:.0%} of each class, at random"


def stratified(truth: NDArray[np.intp], share: float, rng: np.random.Generator) -> NDArray[np.bool_]:
    """About `share` of each class: at least one image, but never its only one."""
    counts = np.bincount(truth)
    return first_of_each(truth, np.minimum(counts - 1, np.maximum(1, np.round(share * counts))), rng)


def first_of_each(
    truth: NDArray[np.intp], wanted: int | NDArray[np.number], rng: np.random.Generator
) -> NDArray[np.bool_]:
    """At most `wanted` random images of each class."""
    chosen: NDArray[np.bool_] = ranks_in_class(truth, rng) < np.broadcast_to(wanted, truth.max() + 1)[truth]
    return chosen


def ranks_in_class(truth: NDArray[np.intp], rng: np.random.Generator) -> NDArray[np.intp]:
    """Numbers each class's images from 0, in random order."""
    order = np.lexsort((rng.random(len(truth)), truth))
    ranks = np.empty(len(truth), np.intp)
    ranks[order] = np.arange(len(truth)) - np.searchsorted(truth[order], truth[order])
    return ranks


def _whole_groups(keys: NDArray[np.str_], truth: NDArray[np.intp], rng: np.random.Generator) -> NDArray[np.bool_]:
    """Take groups in random order while that brings the classes nearer to their share. An empty key always trains."""
    names, group = np.unique(keys, return_inverse=True)
    counts = np.zeros((len(names), truth.max() + 1))
    np.add.at(counts, (group, truth), 1)
    totals = np.maximum(counts.sum(axis=0), 1)

    def distance(taken: NDArray[np.float64]) -> float:
        return float(np.sum((taken - VALIDATION_SHARE * totals) ** 2 / totals))

    def allowed(taken: NDArray[np.float64]) -> bool:
        return bool(np.all(taken <= (1 - _LEAST_KEPT) * totals))

    candidates = [index for index in rng.permutation(len(names)) if names[index] and allowed(counts[index])]
    chosen, taken = [], np.zeros_like(totals)
    for index in candidates:
        if allowed(more := taken + counts[index]) and distance(more) < distance(taken):
            chosen.append(index)
            taken = more
    return np.isin(group, chosen or sorted(candidates, key=lambda index: distance(counts[index]))[:1])
