"""What validation images showed of a model, beyond its filters, and what is assumed of a model that lacks it."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from pydantic import BaseModel

from plankwatch.classify.classes import Labels
from plankwatch.errors import PlankwatchError
from plankwatch.science.filters import FilterCurve, choose_filter
from plankwatch.science.looks import UsualLooks
from plankwatch.science.series import Floats

if TYPE_CHECKING:
    from plankwatch.classify.card import ModelCard

OWN_FILTERS = "P95"
_ASSUMED_DOUBT = 0.1


class Calibration(BaseModel, frozen=True):
    """Each list has a value for each class."""

    reference: list[float]  # the shares of the classes that the scores assume
    doubtful_share: float
    discard_rates: list[float]  # under the model's own filters, by most likely class
    curves: list[FilterCurve]
    looks: UsualLooks | None = None


class Expectations(NamedTuple):
    reference: Floats
    doubtful_share: float
    discard_rates: Floats | None
    looks: UsualLooks | None


def expectations_of(card: "ModelCard") -> Expectations:
    if known := card.calibration:
        return Expectations(np.array(known.reference), known.doubtful_share, np.array(known.discard_rates), known.looks)
    counts = np.array([c.training_count + 1 for c in card.classes])
    rates = np.full(len(counts), card.validation.discarded_share) if card.validation else None
    return Expectations(counts / counts.sum(), _ASSUMED_DOUBT, rates, None)


def filters_of(card: "ModelCard", filter_set: str) -> list[float]:
    """`filter_set` is none, F1, or P and a precision in percent."""
    if filter_set in (OWN_FILTERS, "none"):
        return [c.filter if filter_set == OWN_FILTERS else 0.0 for c in card.classes]
    if not card.calibration:
        raise PlankwatchError(
            f"The model has only the filters {OWN_FILTERS} and none. `plankwatch model calibrate` adds {filter_set}."
        )
    return [choose_filter(curve, filter_set).filter for curve in card.calibration.curves]


def error_rates(card: "ModelCard", labels: Labels) -> tuple[Floats, Floats]:
    """For each of `labels`, how uncertain validation leaves two rates, as standard deviations.

    They are the share of its own ROIs that the model misses, and the share of all others that it is given wrongly.
    """
    misses, leaks = np.zeros((2, len(labels.names)))
    if not (quality := card.validation):
        return misses, leaks
    measured = {c.label: c for c in quality.classes}
    for index, name in enumerate(labels.names):
        members = {own.label for own, now in zip(card.classes, labels.classes, strict=True) if now.label == name}
        parts = [measured[label] for label in members & measured.keys()]
        hits = [(part.recall or 0) * part.support for part in parts]
        support = sum(part.support for part in parts)
        wrong = sum(hit / part.precision - hit for hit, part in zip(hits, parts, strict=True) if part.precision)
        misses[index] = np.sqrt(support - sum(hits) + 0.5) / (support + 1)
        leaks[index] = 2 * np.sqrt(wrong + 0.5) / quality.images
    return misses, leaks
