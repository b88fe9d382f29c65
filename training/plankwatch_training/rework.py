"""Makes a model file from another: calibrated on other images, or with smaller numbers."""

import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import onnx
from numpy.typing import NDArray

from plankwatch.classify.card import ModelCard
from plankwatch.classify.model import BUILT_IN, Model
from plankwatch.errors import PlankwatchError
from plankwatch.files import draft_of
from plankwatch.model_options import Precision
from plankwatch.options import Device
from plankwatch.read.labelled import open_labelled
from plankwatch.read.preprocess import Preprocessing
from plankwatch.science.quality import measure_quality
from plankwatch_exporters.onnx_ends import with_logits
from plankwatch_exporters.precision import to_fp16, to_int8
from plankwatch_training.dataset import Dataset, distinct_rows
from plankwatch_training.finish import Description, finish, new_provenance, validation_logits
from plankwatch_training.pictures import prepare_pictures
from plankwatch_training.progress import Say

GATE_IMAGES, GATE_ACCURACY, GATE_MACRO_F1, GATE_CHANGED = 200, 0.005, 0.01, 0.02
_RANGE_IMAGES = 200
_SPARED_SHARES = (0, 0.1, 0.17, 0.25)


def rework(
    source: str,
    images: Path,
    output: Path,
    *,
    precision: Precision | None = None,
    device: Device = "auto",
    say: Say = print,
) -> ModelCard:
    """Fit temperature, filters and threshold law anew, on `device`. A new `precision` must first pass the gate."""
    opened = Model(source, device)
    card = opened.card
    provenance = card.provenance or new_provenance(Description(), recipe="unknown", weights="unknown")
    if precision and provenance.precision != "fp32":
        raise PlankwatchError(f"{source} is {provenance.precision} already. Start from the fp32 model.")
    if opened.gpu_problem:
        say(opened.gpu_problem)
    model = with_logits(onnx.load(BUILT_IN.get(source, Path(source)), "protobuf"))
    names = [c.name for c in card.classes]
    index = {name: names.index(c.name) for name, c in card.class_by_name().items()}
    with draft_of(output) as draft, validation_set(images, names, index, card.preprocessing, say) as data:
        logits = validation_logits(model, data, opened.provider, provenance.precision)
        if precision in ("fp16", "int8"):
            if len(logits) < GATE_IMAGES:
                raise PlankwatchError(f"{images} has {len(logits)} images, and the accuracy gate needs {GATE_IMAGES}.")
            model, logits = _shrink(model, logits, data, precision, opened.provider, say)
        changed = {"precision": precision or provenance.precision, "calibrated_on": opened.provider}
        kept = {"notice": card.notice, "curves": card.curves, "merges": card.merges}
        return finish(model, logits, data, card.classes, provenance.model_copy(update=changed), draft, **kept)


def _shrink(
    model: onnx.ModelProto, before: NDArray[np.float32], data: Dataset, precision: Precision, provider: str, say: Say
) -> tuple[onnx.ModelProto, NDArray[np.float32]]:
    """The first form that passes the gate, with its logits. In int8, ever more of the first layers are spared."""
    convolutions = sum(node.op_type == "Conv" for node in model.graph.node) if precision == "int8" else 0
    for spared in sorted({int(share * convolutions) for share in _SPARED_SHARES}):
        examples = data.pictures.batches(data.validation[:: len(before) // _RANGE_IMAGES], 4)
        shrunk = to_fp16(model) if precision == "fp16" else to_int8(model, examples, spared)
        logits = validation_logits(shrunk, data, provider, precision)
        form = f"{precision} but for the first {spared} of {convolutions} convolutions" if spared else precision
        try:
            say(check_gate(before.argmax(axis=1), logits.argmax(axis=1), data.truth[data.validation], form))
        except PlankwatchError as error:
            refusal = error
        else:
            return shrunk, logits
    raise refusal


def check_gate(before: NDArray[np.intp], after: NDArray[np.intp], truth: NDArray[np.intp], precision: str) -> str:
    """Compares the classes that two models gave. Returns the comparison, or raises it if the second is worse."""
    labels = [str(number) for number in range(max(before.max(), after.max(), truth.max()) + 1)]
    old, new = (measure_quality(labels, truth, answers, np.ones(len(truth), bool)) for answers in (before, after))
    changed = np.mean(before != after)
    report = (
        f"In {precision}, accuracy goes from {old.accuracy:.1%} to {new.accuracy:.1%} and macro F1 from "
        f"{old.macro_f1:.3f} to {new.macro_f1:.3f}, and {changed:.1%} of the answers change."
    )
    if (
        old.accuracy - new.accuracy > GATE_ACCURACY
        or old.macro_f1 - new.macro_f1 > GATE_MACRO_F1
        or changed > GATE_CHANGED
    ):
        raise PlankwatchError(
            f"{report} The limits are a loss of {GATE_ACCURACY:.1%} and {GATE_MACRO_F1}, and {GATE_CHANGED:.0%} "
            "changed, so nothing was written. Keep the fp32 model."
        )
    return report


@contextmanager
def validation_set(
    source: Path, classes: Sequence[str], index: Mapping[str, int], how: Preprocessing, say: Say
) -> Iterator[Dataset]:
    """Labelled images for a finished model. `index` gives the class for each name that they may carry."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        with open_labelled(source, say, index) as images:
            if strange := sorted({image.label for image in images} - index.keys()):
                if len(strange) == len({image.label for image in images}):
                    raise PlankwatchError(f"No label in {source} is a class of the model: {', '.join(classes)}.")
                say(f"Left out the images of classes that the model does not have: {', '.join(strange)}.")
            pictures = prepare_pictures([i for i in images if i.label in index], how, Path(folder, "pictures"), say)
        truth, rows = np.array([index[image.label] for image in pictures.images]), distinct_rows(pictures, say)
        if len(set(truth[rows])) < 2:
            raise PlankwatchError(f"{source} needs readable images of at least two of the model's classes.")
        yield Dataset(classes, how, pictures, truth, rows[:0], rows, "a set of their own")
