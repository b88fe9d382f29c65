"""From a graph that gives logits to a calibrated model file. Every way of making a model ends here."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from scipy.special import softmax

from plankwatch.classify import devices, seal
from plankwatch.classify.card import METADATA_KEY, ModelCard, Provenance
from plankwatch.classify.classes import ModelClass, regroup
from plankwatch.errors import PlankwatchError
from plankwatch.model_options import Precision
from plankwatch.science.filters import quantise
from plankwatch_exporters.onnx_ends import with_scores
from plankwatch_training.calibrate import calibrate, fit_temperature
from plankwatch_training.dataset import Dataset
from plankwatch_training.progress import Say, tracked

EXPORT_TOLERANCE = 0.005  # Loose enough for Keras on a GPU, which may multiply in reduced precision.
_PARITY_IMAGES = 256
_BATCH = 16
_NON_LIVING = re.compile(
    r"(?<![a-z])(snow|blur|blurry|unknown|rod|dirt|detritus|bubble|art[ei]fact|skin|bad|fib(er|re)|other)s?(?![a-z])",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Description:
    """What the maker of a model says about it."""

    groups: Mapping[str, Sequence[str]] = field(default_factory=dict)
    non_living: Collection[str] | None = None  # None to guess from the names
    credit: str | None = None
    notice: str | None = None
    command: str | None = None


def describe_classes(names: Sequence[str], counts: Sequence[int], about: Description, say: Say) -> list[ModelClass]:
    classes = [
        ModelClass(name=name, label=name, living=not _NON_LIVING.search(name), filter=0, training_count=count)
        for name, count in zip(names, counts, strict=True)
    ]
    classes = regroup(classes, about.groups, about.non_living)
    say(f"Not living (set with --non-living): {', '.join(c.name for c in classes if not c.living) or 'none'}.")
    return classes


def new_provenance(about: Description, **known: Any) -> Provenance:
    """`finish` fills in the temperature."""
    now = datetime.now(UTC).isoformat(timespec="seconds")
    unknown = {"epochs": 0, "seed": 0, "temperature": 1, "largest_export_error": 0}
    made = {"created": now, "plankwatch_version": version("plankwatch")}
    return Provenance(**unknown | known | made, data_credit=about.credit, command=about.command)


def validation_logits(
    model: onnx.ModelProto, data: Dataset, provider: str = devices.CPU, precision: Precision = "fp32"
) -> NDArray[np.float32]:
    """The graph's output for each validation image, from a session like the daemon's."""
    rows, starts = data.validation, range(0, len(data.validation), _BATCH)
    try:
        session = devices.open_session(model.SerializeToString(), provider, precision)
        with ThreadPoolExecutor(devices.usable_cores()) as threads:
            parts = threads.map(
                lambda i: session.run(None, data.pictures.batch(rows[i : i + _BATCH])._asdict()), starts
            )
            return np.concatenate([next(parts)[0] for _ in tracked(starts, "Scoring")])
    except Exception as error:  # ONNX Runtime's errors have no common base.
        raise PlankwatchError(f"ONNX Runtime cannot run the model on batches of images: {error}") from error


def check_export(logits: NDArray[np.float32], original: Callable[..., Any], data: Dataset, say: Say) -> float:
    """The largest distance of the exported graph's probabilities from those of Keras, which must be small."""
    chosen = np.unique(np.linspace(0, len(logits) - 1, _PARITY_IMAGES).astype(np.intp))
    expected = np.concatenate([original(*batch) for batch in data.pictures.batches(data.validation[chosen])])
    error = float(np.abs(softmax(logits[chosen], axis=1) - softmax(expected, axis=1)).max())
    if not error <= EXPORT_TOLERANCE:
        raise PlankwatchError(
            f"The exported model's scores differ from Keras's by {error:.3g}, so it was not written. "
            "Install the versions of TensorFlow and tf2onnx that uv.lock names."
        )
    say(f"ONNX agrees with Keras on {len(chosen):,} validation images to within {error:.1e}.")
    return error


def finish(
    model: onnx.ModelProto,
    logits: NDArray[np.float32],
    data: Dataset,
    classes: Sequence[ModelClass],
    provenance: Provenance,
    file: Path,
    **card_fields: Any,
) -> ModelCard:
    """Calibrate on `logits`, which are `model`'s for the validation images, and write it with its card."""
    if not np.isfinite(logits).all():
        raise PlankwatchError("The model gives scores that are not numbers, so it was not written.")
    truth = data.truth[data.validation]
    temperature = fit_temperature(logits, truth)
    scores = quantise(softmax(logits / temperature, axis=1))
    rng, images = np.random.default_rng(provenance.seed), data.pictures.batches(data.validation)
    card = calibrate(classes, data.how, scores, truth, rng, images)
    confusion = np.zeros((len(classes), len(classes)), int)
    np.add.at(confusion, (truth, scores.argmax(axis=1)), 1)
    provenance = provenance.model_copy(update={"temperature": temperature, "split": data.split})
    card = card.model_copy(update=card_fields | {"provenance": provenance, "confusion": confusion.tolist()})
    write_with_card(with_scores(model, temperature), card, file)
    return card


def write_with_card(model: onnx.ModelProto, card: ModelCard, file: Path) -> None:
    onnx.helper.set_model_props(model, {METADATA_KEY: card.model_dump_json(), seal.SEAL_KEY: seal.BLANK})
    file.write_bytes(seal.sealed(model.SerializeToString()))
