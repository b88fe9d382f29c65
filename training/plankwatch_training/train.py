"""Class folders to one calibrated model file."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path

import keras
import numpy as np
import onnx
from numpy.typing import NDArray
from scipy.special import softmax

from plankwatch.classify import devices
from plankwatch.classify.card import METADATA_KEY, ModelCard, Provenance
from plankwatch.classify.classes import ModelClass, regroup
from plankwatch.errors import PlankwatchError
from plankwatch.files import draft_of
from plankwatch.read.preprocess import Batch
from plankwatch.science.filters import quantise
from plankwatch_exporters.keras_onnx import keras_to_onnx
from plankwatch_training.calibrate import calibrate, fit_temperature
from plankwatch_training.dataset import Dataset, load_sets
from plankwatch_training.fit import fit, logits_of
from plankwatch_training.mobilenet import build_mobilenet
from plankwatch_training.pretrained import fetch_weights, load_weights
from plankwatch_training.recipes import recipe_named

EXPORT_TOLERANCE = 0.005  # Loose enough for Keras on a GPU, which may multiply in reduced precision.
_FEW_IMAGES = 20
_NON_LIVING = re.compile(
    r"(?<![a-z])(snow|blur|blurry|unknown|rod|dirt|detritus|bubble|art[ei]fact|skin|bad|fib(er|re)|other)s?(?![a-z])",
    re.IGNORECASE,
)


def train(
    images: Path,
    output: Path,
    *,
    recipe: str = "default",
    validation: Path | None = None,
    epochs: int | None = None,
    seed: int = 0,
    weights: str | None = None,
    groups: Mapping[str, Sequence[str]] | None = None,
    non_living: Collection[str] | None = None,
    credit: str | None = None,
    notice: str | None = None,
    say: Callable[[str], None] = print,
) -> ModelCard:
    """Train, export, check and calibrate. `weights` is a safetensors file, "none", or None for the recipe's own."""
    plan = recipe_named(recipe)
    rng = np.random.default_rng(seed)
    keras.utils.set_random_seed(seed)
    with draft_of(output) as draft:
        training, held_out = load_sets(images, validation, plan.preprocessing, rng, say)
        say(f"{len(training):,} training and {len(held_out):,} validation images in {len(training.classes)} classes.")
        classes = _describe_classes(training, groups or {}, non_living, say)

        network = build_mobilenet(plan.preprocessing, len(classes))
        if weights != "none":
            load_weights(network.get_layer("base"), Path(weights) if weights else fetch_weights(plan.weights))
        epochs = epochs or plan.epochs_for(len(training))
        fit(network, training, held_out, plan, epochs, rng, say)

        logits = logits_of(network, held_out.images)
        temperature = fit_temperature(logits, held_out.truth)
        model = keras_to_onnx(network, plan.preprocessing, temperature)
        probabilities, error = check_export(model, held_out.images, softmax(logits / temperature, axis=1))
        say(f"ONNX agrees with Keras on the validation images to within {error:.1e}.")

        provenance = Provenance(
            created=datetime.now(UTC).isoformat(timespec="seconds"),
            plankwatch_version=version("plankwatch"),
            recipe=recipe,
            epochs=epochs,
            seed=seed,
            weights=Path(weights).name if weights else f"{plan.weights}: {plan.weights_credit}",
            data_credit=credit,
            temperature=temperature,
            largest_export_error=error,
        )
        card = calibrate(classes, plan.preprocessing, quantise(probabilities), held_out.truth, rng)
        card = card.model_copy(update={"provenance": provenance, "notice": notice})
        onnx.helper.set_model_props(model, {METADATA_KEY: card.model_dump_json()})
        draft.write_bytes(model.SerializeToString())
    return card


def check_export(
    model: onnx.ModelProto, images: Batch, expected: NDArray[np.float32]
) -> tuple[NDArray[np.float32], float]:
    """The exported graph's probabilities and their largest distance from Keras's, which must be small."""
    session = devices.open_session(model.SerializeToString(), devices.CPU)
    batches = (Batch(images.pixels[i : i + 64], images.size_px[i : i + 64]) for i in range(0, len(expected), 64))
    probabilities = np.concatenate([session.run(["scores"], batch._asdict())[0] for batch in batches])
    error = float(np.abs(probabilities - expected).max())
    if not error <= EXPORT_TOLERANCE:
        raise PlankwatchError(
            f"The exported model's scores differ from Keras's by {error:.3g}, so it was not written. "
            "Install the versions of TensorFlow and tf2onnx that uv.lock names."
        )
    return probabilities, error


def _describe_classes(
    training: Dataset,
    groups: Mapping[str, Sequence[str]],
    non_living: Collection[str] | None,
    say: Callable[[str], None],
) -> list[ModelClass]:
    classes = [
        ModelClass(name=name, label=name, living=not _NON_LIVING.search(name), filter=0, training_count=count)
        for name, count in zip(training.classes, training.counts(), strict=True)
    ]
    if few := [c.name for c in classes if c.training_count < _FEW_IMAGES]:
        say(f"Expect little of the classes with under {_FEW_IMAGES} training images: {', '.join(few)}.")
    classes = regroup(classes, groups, non_living)
    say(f"Not living (set with --non-living): {', '.join(c.name for c in classes if not c.living) or 'none'}.")
    return classes
