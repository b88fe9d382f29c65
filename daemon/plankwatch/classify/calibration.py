"""What validation images showed of a model, beyond its filters, and what is assumed of a model that lacks it."""

from typing import NamedTuple

import numpy as np

from plankwatch.classify.card import ModelCard
from plankwatch.classify.classes import Labels
from plankwatch.errors import PlankwatchError
from plankwatch.science.filters import choose_filter
from plankwatch.science.looks import UsualLooks
from plankwatch.science.series import Floats

OWN_FILTERS = "P95"
_ASSUMED_DOUBT = 0.1


class Expectations(NamedTuple):
    reference: Floats
    doubtful_share: float
    discard_rates: Floats | None
    looks: UsualLooks | None


def expectations_of(card: ModelCard) -> Expectations:
    if known := card.calibration:
        return Expectations(np.array(known.reference), known.doubtful_share, np.array(known.discard_rates), known.looks)
    counts = np.array([c.training_count + 1 for c in card.classes])
    rates = np.full(len(counts), card.validation.discarded_share) if card.validation else None
    return Expectations(counts / counts.sum(), _ASSUMED_DOUBT, rates, None)


def filters_of(card: ModelCard, filter_set: str) -> list[float]:
    """`filter_set` is none, F1, or P and a precision in percent."""
    if filter_set in (OWN_FILTERS, "none"):
        return [c.filter if filter_set == OWN_FILTERS else 0.0 for c in card.classes]
    if not card.calibration:
        raise PlankwatchError(
            f"The model has only the filters {OWN_FILTERS} and none. `plankwatch model calibrate` adds {filter_set}."
        )
    return [choose_filter(curve, filter_set).filter for curve in card.calibration.curves]


def error_rates(card: ModelCard, labels: Labels) -> tuple[Floats, Floats]:
    """For each of `labels`, how uncertain validation leaves two rates, as standard deviations.

    They are the share of its own ROIs that the model misses, and the share of all others that it is given wrongly.
    """
    if not card.validation:
        return np.zeros(len(labels.names)), np.zeros(len(labels.names))
    support, hits, wrong = _validated(card, labels)
    return np.sqrt(support - hits + 0.5) / (support + 1), 2 * np.sqrt(wrong + 0.5) / card.validation.images


def recalls(card: ModelCard, labels: Labels) -> dict[str, float | None]:
    """Each label's recall in validation. For a group that was made later, it is at least this."""
    support, hits, _ = _validated(card, labels).tolist()
    return {name: hit / of if of else None for name, of, hit in zip(labels.names, support, hits, strict=True)}


def _validated(card: ModelCard, labels: Labels) -> Floats:
    """(3, labels): each one's validation images, those that were found, and others that it was given wrongly."""
    sums = np.zeros((3, len(labels.names)))
    measured = {c.label: c for c in card.validation.classes} if card.validation else {}
    for own, index in dict.fromkeys(zip((c.label for c in card.classes), labels.of_class, strict=True)):
        if part := measured.get(own):
            hits = (part.recall or 0) * part.support
            sums[:, index] += part.support, hits, hits / part.precision - hits if part.precision else 0
    return sums
