"""A model against labelled images."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from plankwatch.classify.calibration import OWN_FILTERS, filters_of
from plankwatch.classify.card import ModelCard
from plankwatch.classify.classes import Labels
from plankwatch.classify.images import score_images
from plankwatch.classify.model import Model
from plankwatch.errors import PlankwatchError
from plankwatch.read.labelled import open_labelled
from plankwatch.science import tradeoffs
from plankwatch.science.filters import choose_filter, judge
from plankwatch.science.quality import Quality, measure_quality
from plankwatch.science.shift import Shift, measure_shift

Rows = list[dict[str, Any]]
REVIEW_K = 3


@dataclass
class Evaluation:
    """`truth` indexes the model's labels, and then `strangers`: classes that it lacks, whose images are mistakes."""

    card: ModelCard
    scores: NDArray[np.uint16]
    truth: NDArray[np.intp]
    strangers: Sequence[str] = ()
    filter_set: str = OWN_FILTERS

    @cached_property
    def labels(self) -> Labels:
        return Labels(self.card.classes)

    @cached_property
    def filters(self) -> list[float]:
        return filters_of(self.card, self.filter_set)

    @cached_property
    def outcomes(self) -> tradeoffs.Outcomes:
        verdicts = judge(self.scores, np.array(self.filters))
        return tradeoffs.Outcomes(self.truth, self.labels.of_class[verdicts.class_index], verdicts.accepted)

    @cached_property
    def quality(self) -> Quality:
        return measure_quality([*self.labels.names, *self.strangers], *self.outcomes)

    @cached_property
    def shift(self) -> Shift:
        counts = np.bincount(self.outcomes.predicted, minlength=len(self.labels.names))
        law = self.card.law.model_copy(update={"least_rois": 1})
        return measure_shift(counts, int(self.outcomes.accepted.sum()), self.labels.training_counts, law)

    @cached_property
    def bootstraps(self) -> list[int]:
        return tradeoffs.bootstrap_thresholds(self.outcomes, self.labels.living, np.random.default_rng(0))

    def tables(self) -> dict[str, Rows]:
        low, median, high = np.quantile(self.bootstraps, [0.025, 0.5, 0.975]).tolist()
        threshold = {
            "bray_curtis": self.shift.bray_curtis,
            "model_t": self.shift.threshold,
            "observed_t": tradeoffs.threshold_of(self.outcomes, self.labels.living),
            "bootstrap_low": low,
            "bootstrap_median": median,
            "bootstrap_high": high,
        }
        return {
            "classes": [c.model_dump() for c in self.quality.classes],
            "filters": self._filter_rows(),
            "purity": [row._asdict() for row in tradeoffs.purity(self.outcomes, self.labels.living)],
            "threshold": [threshold],
            "top-k": [tradeoffs.top_k(k, self._candidates(k))._asdict() for k in range(1, 6)],
            "candidates": [row._asdict() for row in self._candidates(REVIEW_K)],
        }

    def _filter_rows(self) -> Rows:
        """What the calibration images say of each filter. These images have had no part in it."""
        if not self.card.calibration:
            return [
                {"class": c.name, "filter": least} for c, least in zip(self.card.classes, self.filters, strict=True)
            ]
        pairs = zip(self.card.classes, self.card.calibration.curves, strict=True)
        return [{"class": c.name, **choose_filter(curve, self.filter_set)._asdict()} for c, curve in pairs]

    def _candidates(self, k: int) -> list[tradeoffs.Candidates]:
        rows = tradeoffs.candidates(
            tradeoffs.among_top(self.scores, self.labels.of_class, k), self.truth, self.labels.names
        )
        return [row for row, living in zip(rows, self.labels.living, strict=True) if living]


def evaluate(images: Path, model: Model, say: Callable[[str], None], filter_set: str = OWN_FILTERS) -> Evaluation:
    filters_of(model.card, filter_set)
    label_of = {name: c.label for name, c in model.card.class_by_name().items()}
    names = Labels(model.card.classes).names
    with open_labelled(images, say, label_of) as labelled:
        truth = {image.path: label_of.get(image.label, image.label) for image in labelled}
        strangers = sorted(set(truth.values()) - set(names))
        if set(truth.values()).isdisjoint(names):
            raise PlankwatchError(f"No folder or label in {images} is a class of the model: {', '.join(names)}.")
        if strangers:
            say(f"These are not classes of the model, so their images count as mistakes: {', '.join(strangers)}.")
        if not (batches := list(score_images(list(truth), model, say))):
            raise PlankwatchError(f"No image in {images} could be read.")
    index = {name: number for number, name in enumerate(names + strangers)}
    true_labels = np.array([index[truth[path]] for batch in batches for path in batch.paths])
    return Evaluation(
        model.card, np.concatenate([batch.scores for batch in batches]), true_labels, strangers, filter_set
    )
