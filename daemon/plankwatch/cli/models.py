"""Commands for models: train, classify and evaluate."""

import json
import sys
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from plankwatch.cli.terminal import DeviceOption, ModelOption, say
from plankwatch.errors import PlankwatchError
from plankwatch.options import Device, TableFormat

if TYPE_CHECKING:
    from plankwatch.classify.model import Model
    from plankwatch.science.quality import Quality

app = typer.Typer()
_ClassFolders = Annotated[Path, Argument(help="One folder of images for each class.")]


@app.command()
def train(
    images: _ClassFolders,
    output: Annotated[Path, Option(metavar="FILE.onnx", help="The model to write.")],
    recipe: Annotated[str, Option(metavar="NAME")] = "default",
    validation: Annotated[
        Path | None, Option(metavar="IMAGES", help="Class folders to calibrate on.  [default: 15% of IMAGES]")
    ] = None,
    epochs: Annotated[int | None, Option(min=1, help="[default: the recipe's]")] = None,
    seed: Annotated[int, Option(min=0, max=2**32 - 1)] = 0,
    weights: Annotated[
        str | None, Option(metavar="FILE|none", help="The recipe's pretrained weights, to spare the download.")
    ] = None,
    group: Annotated[
        list[str] | None, Option(metavar="NAME=A,B", help="Count classes A and B as one. Repeat for more.")
    ] = None,
    non_living: Annotated[
        str | None, Option(metavar="A,B", help="Classes that are not living.  [default: guessed from the names]")
    ] = None,
    credit: Annotated[str | None, Option(help="Whose images these are. Kept in the model.")] = None,
    notice: Annotated[str | None, Option(help="A caution that is shown with all of the model's results.")] = None,
) -> None:
    """Train and calibrate a model from class folders."""
    groups: dict[str, list[str]] = {}
    for name, _, members in (text.partition("=") for text in group or ()):
        if not name.strip() or not _names(members):
            raise typer.BadParameter("write a group as NAME=CLASS,CLASS.", param_hint="--group")
        groups.setdefault(name.strip(), []).extend(_names(members))
    if not find_spec("tensorflow"):
        raise PlankwatchError('Training needs TensorFlow. In the Plankwatch folder, run: pip install ".[train]"')
    from plankwatch_training.train import train

    card = train(
        images,
        output,
        recipe=recipe,
        validation=validation,
        epochs=epochs,
        seed=seed,
        weights=weights,
        groups=groups,
        non_living=None if non_living is None else _names(non_living),
        credit=credit,
        notice=notice,
        say=say,
    )
    assert card.validation
    print(f"Validation: {_summarise(card.validation)}")
    print(f"Pure-class threshold: t = {card.law.a:.3g}·e^({card.law.b:.3g}·BC) for {card.law.sample_size:,} ROIs.")
    print(f"Wrote {output} ({output.stat().st_size / 1e6:.1f} MB).")


@app.command()
def classify(
    images: Annotated[Path, Argument(help="An image, or a folder with images at any depth.")],
    model: ModelOption,
    output: Annotated[Path, Option(metavar="FILE.csv", help="Gets path, label, probability and accepted.")],
    device: DeviceOption = "auto",
) -> None:
    """Classify images into a CSV file."""
    from plankwatch.classify.images import classify_to_csv

    print(f"Classified {classify_to_csv(images, _open(model, device), output, say):,} images into {output}.")


@app.command()
def evaluate(
    images: _ClassFolders,
    model: ModelOption,
    form: Annotated[TableFormat, Option("--format")] = "table",
    device: DeviceOption = "auto",
) -> None:
    """Measure a model on labelled class folders."""
    from plankwatch.classify.images import evaluate
    from plankwatch.science.quality import ClassQuality
    from plankwatch.tables import write_rows

    opened = _open(model, device)
    quality = evaluate(images, opened, say)
    if form == "json":
        print(json.dumps({"model": opened.sha256, "notice": opened.card.notice} | quality.model_dump(), indent=2))
        return
    rows = [[round(v, 3) if isinstance(v, float) else v for _, v in c] for c in quality.classes]
    write_rows(sys.stdout, form, list(ClassQuality.model_fields), rows)
    (print if form == "table" else say)(f"\n{_summarise(quality)}")


def _names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",") if name.strip()]


def _open(source: str, device: Device) -> "Model":
    from plankwatch.classify.model import Model

    model = Model(source, device)
    say(f"Model {model.name} runs on {model.provider}.")
    for remark in filter(None, (model.gpu_problem, model.card.notice)):
        say(remark)
    return model


def _summarise(quality: "Quality") -> str:
    low, high = quality.accuracy_interval
    kept = "" if quality.filtered_precision is None else f", for a mean precision of {quality.filtered_precision:.1%}"
    return (
        f"{quality.images:,} images, accuracy {quality.accuracy:.1%} (95% interval {low:.1%} to {high:.1%}), "
        f"macro F1 {quality.macro_f1:.3f}.\nThe filters discard {quality.discarded_share:.1%}{kept}."
    )
