"""What the commands that make models share."""

import shlex
import sys
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from plankwatch.cli.terminal import say
from plankwatch.errors import PlankwatchError
from plankwatch.files import printable

if TYPE_CHECKING:
    from plankwatch.classify.card import ModelCard
    from plankwatch_training.finish import Description

LabelledArgument = Annotated[
    Path, Argument(help="One folder of images for each class, a CSV of paths and labels, or an EcoTaxa export.")
]
OutputOption = Annotated[Path, Option(metavar="FILE.onnx", help="The model to write.")]
GroupOption = Annotated[
    list[str] | None, Option(metavar="NAME=A,B", help="Count classes A and B as one. Repeat for more.")
]
NonLivingOption = Annotated[
    str | None, Option(metavar="A,B", help="Classes that are not living.  [default: guessed from the names]")
]
CreditOption = Annotated[str | None, Option(help="Whose images these are. Kept in the model.")]
NoticeOption = Annotated[str | None, Option(help="A caution that is shown with all of the model's results.")]


def require_train_extra() -> None:
    if not all(map(find_spec, ("tensorflow", "onnx", "matplotlib", "pyvips", "statsmodels"))):
        raise PlankwatchError('This needs the `train` extra. In the Plankwatch folder, run: pip install ".[train]"')


def names_in(text: str) -> list[str]:
    from plankwatch.read.sheets import tidy

    return [tidy(name) for name in text.split(",") if name.strip()]


def named_lists(texts: list[str] | None, flag: str) -> dict[str, list[str]]:
    from plankwatch.read.sheets import tidy

    lists: dict[str, list[str]] = {}
    for name, _, members in (text.partition("=") for text in texts or ()):
        if not name.strip() or not names_in(members):
            raise typer.BadParameter("write it as NAME=CLASS,CLASS.", param_hint=flag)
        lists.setdefault(tidy(name), []).extend(names_in(members))
    return lists


def description(
    group: list[str] | None, non_living: str | None, credit: str | None, notice: str | None
) -> "Description":
    from plankwatch_training.finish import Description

    command = printable(shlex.join(["plankwatch", *sys.argv[1:]]))
    not_living = None if non_living is None else names_in(non_living)
    return Description(named_lists(group, "--group"), not_living, credit, notice, command)


def announce(card: "ModelCard", output: Path) -> None:
    """Say how good a new model is, and write its page beside it."""
    from plankwatch.classify.facts import facts_of
    from plankwatch_training.card_page import is_free_for_page, write_page

    for name, text in facts_of(card):
        if name in ("Validation", "Pure-class threshold"):
            print(f"{name}: {text}")
    print(f"Wrote {printable(output)} ({output.stat().st_size / 1e6:.1f} MB).")
    if is_free_for_page(page := output.with_suffix(".html")):
        write_page(card, printable(output.stem), page)
        print(f"Its card is {printable(page)}.")
    else:
        say(f"{printable(page)} is another file. Write the model's card with `plankwatch model show --page FILE`.")
