"""The model card: what a model file says about itself, as JSON in its ONNX metadata."""

import json
from collections.abc import Mapping

from pydantic import BaseModel, Field

from plankwatch.classify.classes import ModelClass
from plankwatch.errors import PlankwatchError
from plankwatch.model_options import Precision
from plankwatch.read.preprocess import Preprocessing
from plankwatch.science.filters import FilterCurve
from plankwatch.science.looks import UsualLooks
from plankwatch.science.quality import Quality
from plankwatch.science.shift import ThresholdLaw

METADATA_KEY = "plankwatch"
FORMAT_VERSION = 1


class LawCheck(BaseModel, frozen=True):
    """How a law fitted on half of the validation images did on communities resampled from the other half."""

    sample_size: int
    success_share: float  # of communities whose pure classes, if any, had a mean precision over 90%
    pure_share: float  # of the accepted living ROIs that were in pure classes


class Calibration(BaseModel, frozen=True):
    """Each list has a value for each class."""

    reference: list[float]  # the shares of the classes that the scores assume
    doubtful_share: float
    discard_rates: list[float]  # under the model's own filters, by most likely class
    curves: list[FilterCurve]
    looks: UsualLooks | None = None


class Provenance(BaseModel, frozen=True):
    created: str
    plankwatch_version: str
    recipe: str
    epochs: int
    seed: int
    weights: str
    data_credit: str | None
    temperature: float
    largest_export_error: float  # between the scores of Keras and of this file, on validation images
    command: str | None = None
    split: str | None = None  # how the validation images were chosen
    precision: Precision = "fp32"
    calibrated_on: str | None = None  # ONNX Runtime's provider


class Epoch(BaseModel, frozen=True):
    """One point of the learning curves."""

    stage: str
    loss: float
    accuracy: float  # on the augmented training images
    validation_loss: float
    validation_accuracy: float
    learning_rate: float
    seconds: float


class ModelCard(BaseModel, frozen=True):
    format_version: int = FORMAT_VERSION
    classes: list[ModelClass] = Field(min_length=2)  # in the order of the graph's scores
    preprocessing: Preprocessing
    law: ThresholdLaw
    law_checks: list[LawCheck] = []
    notice: str | None = None  # shown with every result
    validation: Quality | None = None
    calibration: Calibration | None = None
    provenance: Provenance | None = None
    merges: dict[str, list[str]] = {}  # for a class, the names that its images had before training
    curves: list[Epoch] = []
    confusion: list[list[int]] = []  # validation images by true class (rows) and most likely class

    def class_by_name(self) -> dict[str, ModelClass]:
        """The class for each name that labelled images may carry: its own, a former one, or its group's."""
        own = {c.name: c for c in self.classes}
        former = {old: own[new] for new, olds in self.merges.items() for old in olds}
        return {c.label: c for c in reversed(self.classes)} | former | own


def read_card(metadata: Mapping[str, str], name: str) -> ModelCard:
    if METADATA_KEY not in metadata:
        raise PlankwatchError(
            f"{name} is an ONNX file without a model card. Make a model with `plankwatch train`, "
            "or give this one a card with `plankwatch model adopt`."
        )
    try:
        fields = json.loads(metadata[METADATA_KEY])
        if fields["format_version"] > FORMAT_VERSION:
            raise PlankwatchError(
                f"{name} has model format {fields['format_version']}, and this Plankwatch reads up to "
                f"{FORMAT_VERSION}. Upgrade Plankwatch."
            )
        return ModelCard.model_validate(fields)
    except (ValueError, KeyError, TypeError) as error:
        raise PlankwatchError(f"{name} has a damaged model card: {error}") from error
