"""Commands that use a model on loose images: classify and evaluate."""

import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from plankwatch.cli.ashore import LabelledArgument
from plankwatch.cli.terminal import DeviceOption, ModelOption, say
from plankwatch.options import Device, TableFormat

if TYPE_CHECKING:
    from plankwatch.classify.model import Model

app = typer.Typer()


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
    images: LabelledArgument,
    model: ModelOption,
    form: Annotated[TableFormat, Option("--format")] = "table",
    device: DeviceOption = "auto",
) -> None:
    """Measure a model on labelled images."""
    from plankwatch.classify.facts import summarise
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
    (print if form == "table" else say)(f"\n{summarise(quality)}")


def _open(source: str, device: Device) -> "Model":
    from plankwatch.classify.model import Model

    model = Model(source, device)
    say(f"Model {model.name} runs on {model.provider}.")
    for remark in filter(None, (model.gpu_problem, model.card.notice)):
        say(remark)
    return model
