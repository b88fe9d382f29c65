"""Makes a model file from an ONNX or Keras classifier that was trained elsewhere."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from numpy.typing import NDArray

from plankwatch.classify import devices
from plankwatch.classify.card import METADATA_KEY, ModelCard
from plankwatch.errors import PlankwatchError
from plankwatch.files import draft_of
from plankwatch.model_options import Fill, Fit, Resampling, Scaling
from plankwatch.read.preprocess import Preprocessing
from plankwatch.read.sheets import open_text, tidy
from plankwatch_exporters.onnx_ends import picture_inputs, with_logits, with_our_inputs
from plankwatch_exporters.scaling import colour_map
from plankwatch_training.finish import (
    Description,
    check_export,
    describe_classes,
    finish,
    new_provenance,
    validation_logits,
)
from plankwatch_training.progress import Say
from plankwatch_training.rework import validation_set

LEAST_ACCURACY = 0.5


@dataclass(frozen=True)
class Habits:
    """How the classifier was given its pictures in training."""

    scaling: Scaling
    fit: Fit = "stretch"
    fill: Fill = "edge"
    resampling: Resampling = "bilinear"
    side_px: int | None = None  # needed only where the classifier takes any size
    grey: bool = False
    bgr: bool = False


@dataclass(frozen=True)
class _Wrapped:
    model: onnx.ModelProto  # with our inputs, and the classifier's own answers
    side_px: int
    original: Callable[..., Any] | None = None  # Keras's answers


def read_class_names(path: Path) -> list[str]:
    """One name a line, or all on one line with commas between."""
    with open_text(path) as file:
        lines = [line for line in file if line.strip()]
    return [tidy(name) for name in (lines[0].split(",") if len(lines) == 1 else lines) if name.strip()]


def adopt(
    classifier: Path,
    names: Sequence[str],
    habits: Habits,
    images: Path,
    output: Path,
    about: Description | None = None,
    *,
    say: Say = print,
) -> ModelCard:
    """`names` are the classes in the order of the classifier's answers, which may be logits or probabilities."""
    about = about or Description()
    if twice := next((name for name in names if names.count(name) > 1), None):
        raise PlankwatchError(f"The list of classes has {twice!r} twice.")
    with draft_of(output) as draft:
        wrapped = (_wrap_keras if classifier.suffix in (".keras", ".h5", ".hdf5") else _wrap_onnx)(classifier, habits)
        how = Preprocessing(side_px=wrapped.side_px, fit=habits.fit, fill=habits.fill, resampling=habits.resampling)
        with validation_set(images, names, {name: i for i, name in enumerate(names)}, how, say) as data:
            model, answers = wrapped.model, validation_logits(wrapped.model, data)
            if answers.shape != (len(data.validation), len(names)):
                raise PlankwatchError(
                    f"{classifier} gives {' × '.join(map(str, answers.shape[1:]))} numbers for each image, "
                    f"and the list has {len(names)} classes."
                )
            accuracy = np.mean(answers.argmax(axis=1) == data.truth[data.validation])
            if accuracy < LEAST_ACCURACY:
                raise PlankwatchError(
                    f"{classifier} gets only {accuracy:.0%} of these images right. "
                    "Check the order of the classes, and --scaling, --fit, --grey and --bgr."
                )
            gives_probabilities = answers.min() >= 0 and answers.max() <= 1
            logits_of: Callable[[Any], Any] = _log if gives_probabilities else np.asarray
            if gives_probabilities:
                model = with_logits(model)
                answers = validation_logits(model, data)
            original = wrapped.original
            error = check_export(answers, lambda *batch: logits_of(original(*batch)), data, say) if original else 0
            say("The shift monitor will compare tows with the shares of the classes in these images.")
            classes = describe_classes(names, data.counts(data.validation).tolist(), about, say)
            provenance = new_provenance(
                about, recipe="adopted", weights=classifier.name, largest_export_error=error, calibrated_on=devices.CPU
            )
            return finish(model, answers, data, classes, provenance, draft, notice=about.notice)


def _wrap_onnx(path: Path, habits: Habits) -> _Wrapped:
    try:
        foreign = onnx.load(path, "protobuf")
    except DecodeError as error:
        raise PlankwatchError(f"{path} is not an ONNX model, or a .keras or .h5 file: {error}") from error
    if any(entry.key == METADATA_KEY for entry in foreign.metadata_props):
        raise PlankwatchError(f"{path} has a model card already. Use `plankwatch model calibrate`.")
    shapes = [[d.dim_value or None for d in value.type.tensor_type.shape.dim] for value in picture_inputs(foreign)]
    side, planar, matrix, offset = _fitting(path, shapes, habits)
    return _Wrapped(with_our_inputs(foreign, side, matrix, offset, planar), side)


def _wrap_keras(path: Path, habits: Habits) -> _Wrapped:
    import keras  # An ONNX classifier is spared TensorFlow's start-up.

    from plankwatch_exporters.keras_onnx import Classifier, keras_to_onnx

    try:
        network = keras.saving.load_model(path, compile=False)
    except Exception as error:  # What fails depends on the layers in the file.
        raise PlankwatchError(
            f"Keras cannot load {path}: {str(error)[:300]} Export it to ONNX where it was trained, and adopt that."
        ) from error
    side, planar, matrix, offset = _fitting(path, [value.shape for value in network.inputs], habits)

    def answers(pixels: Any, _: Any) -> Any:
        scaled = keras.ops.matmul(pixels, matrix) + offset
        return network(keras.ops.transpose(scaled, (0, 3, 1, 2)) if planar else scaled, training=False)

    wrapped = Classifier(answers, network.weights, side)
    return _Wrapped(keras_to_onnx(wrapped), side, wrapped)


def _fitting(
    path: Path, shapes: Sequence[Sequence[int | None]], habits: Habits
) -> tuple[int, bool, NDArray[np.float32], NDArray[np.float32]]:
    """The side, whether the channels come first, and the map of the colours."""
    if len(shapes) != 1 or len(shapes[0]) != 4 or not {shapes[0][1], shapes[0][3]} & {1, 3}:
        raise PlankwatchError(f"{path} must take one batch of grey or colour pictures, and takes {list(shapes)}.")
    planar = shapes[0][3] not in (1, 3)
    channels, *sides = shapes[0][1:] if planar else shapes[0][:0:-1]
    known = {side for side in (*sides, habits.side_px) if side}
    if len(known) != 1 or not 16 <= min(known) <= 1024:
        raise PlankwatchError(
            f"{path} takes pictures of {sides[0] or 'any'} by {sides[1] or 'any'} px. "
            "They must be square, from 16 to 1024 px. Set --side-px only where the size is open."
        )
    matrix, offset = colour_map(habits.scaling, grey=habits.grey or channels == 1, bgr=habits.bgr)
    return known.pop(), planar, matrix[:, :channels], offset[:channels]


def _log(probabilities: Any) -> Any:
    return np.log(np.maximum(probabilities, 1e-30))
