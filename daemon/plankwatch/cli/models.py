"""The command that uses a model on loose images: classify."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from plankwatch.cli.terminal import DeviceOption, ModelOption, open_model, say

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

    print(f"Classified {classify_to_csv(images, open_model(model, device), output, say):,} images into {output}.")
