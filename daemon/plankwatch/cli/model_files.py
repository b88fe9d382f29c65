"""Commands for model files: show, calibrate, shrink and adopt."""

import os
import sys
from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Argument, Option

from plankwatch.cli import ashore
from plankwatch.cli.ashore import LabelledArgument, OutputOption
from plankwatch.cli.terminal import MODEL_HELP, DeviceOption, say
from plankwatch.model_options import Fill, Fit, Resampling, Scaling

app = typer.Typer(no_args_is_help=True, help="Look into a model, calibrate or shrink it, or adopt a classifier.")
_Model = Annotated[str, Argument(help=MODEL_HELP)]


@app.command()
def show(
    model: _Model,
    form: Annotated[Literal["table", "json"], Option("--format", help="json gives the whole card.")] = "table",
    page: Annotated[Path | None, Option(metavar="FILE.html", help="Also write the card, with its plots.")] = None,
) -> None:
    """Print what a model file holds."""
    from plankwatch.classify.facts import CLASS_COLUMNS, class_rows, facts_of
    from plankwatch.classify.model import Model
    from plankwatch.tables import write_rows

    opened = Model(model, "cpu")
    if page:
        ashore.require_train_extra()
        from plankwatch_training.card_page import write_page

        write_page(opened.card, opened.name, page)
    if form == "json":
        print(opened.card.model_dump_json(indent=2))
        return
    for name, text in [("Model", opened.name), ("SHA-256", opened.sha256), *facts_of(opened.card)]:
        print(f"{name:22}{text}".replace("\n", "\n" + " " * 22))
    print()
    write_rows(sys.stdout, "table", CLASS_COLUMNS, class_rows(opened.card))


@app.command()
def calibrate(model: _Model, images: LabelledArgument, output: OutputOption, device: DeviceOption = "auto") -> None:
    """Fit a model's temperature, filters and threshold anew, on images that it was not trained on."""
    ashore.require_train_extra()
    from plankwatch_training.rework import rework

    ashore.announce(rework(model, images, output, device=device, say=say), output)


@app.command()
def shrink(
    model: _Model,
    images: LabelledArgument,
    output: OutputOption,
    precision: Annotated[Literal["fp16", "int8"], Option(help="fp16 is for a GPU, int8 for a CPU.")],
    device: DeviceOption = "auto",
) -> None:
    """Write a model in fp16 or int8, if it stays as accurate on images that it was not trained on."""
    ashore.require_train_extra()
    from plankwatch_training.rework import rework

    ashore.announce(rework(model, images, output, precision=precision, device=device, say=say), output)


@app.command()
def adopt(
    classifier: Annotated[Path, Argument(help="An .onnx, .keras or .h5 file that takes a batch of pictures.")],
    images: LabelledArgument,
    output: OutputOption,
    classes: Annotated[str, Option(metavar="FILE|A,B", help="In the order of its answers. A file has one a line.")],
    scaling: Annotated[Scaling, Option(help="The pixel values that it was trained on.")],
    fit: Annotated[Fit, Option(help="How a ROI became square. centre pads without enlarging.")] = "stretch",
    fill: Annotated[Fill, Option(help="The colour of the padding.")] = "edge",
    resampling: Resampling = "bilinear",
    side_px: Annotated[int | None, Option(min=16, max=1024, help="Where it takes any size.")] = None,
    grey: Annotated[bool, Option("--grey", help="It was trained on grey in three channels.")] = False,
    bgr: Annotated[bool, Option("--bgr", help="It wants blue first, as OpenCV reads.")] = False,
    group: ashore.GroupOption = None,
    non_living: ashore.NonLivingOption = None,
    credit: ashore.CreditOption = None,
    notice: ashore.NoticeOption = None,
) -> None:
    """Make a model from a classifier that was trained elsewhere, and calibrate it on labelled images."""
    ashore.require_train_extra()
    from plankwatch_training.adopt import Habits, adopt, read_class_names

    names = (
        ashore.names_in(classes) if "," in classes and not os.path.isfile(classes) else read_class_names(Path(classes))
    )
    habits = Habits(scaling, fit, fill, resampling, side_px, grey, bgr)
    about = ashore.description(group, non_living, credit, notice)
    ashore.announce(adopt(classifier, names, habits, images, output, about, say=say), output)
