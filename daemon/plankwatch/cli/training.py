"""Commands that train: train, recipes, cutouts and experiment."""

import sys
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from plankwatch.cli import ashore
from plankwatch.cli.terminal import say
from plankwatch.model_options import Split

app = typer.Typer()
_Epochs = Annotated[int | None, Option(min=1, help="Of each phase.  [default: the recipe's]")]
_Seed = Annotated[int, Option(min=0, max=2**32 - 1)]
_Weights = Annotated[
    str | None,
    Option(metavar="FILE|REPO|keras|none", help="Pretrained weights, from a file, Hugging Face or Keras, or none."),
]
_Side = Annotated[int | None, Option(min=32, max=1024, help="The side of the pictures.  [default: the recipe's]")]
_Copies = Annotated[
    int | None, Option(min=1, help="Run a frozen base on only this many versions of each picture, to save time.")
]


@app.command()
def train(
    images: ashore.LabelledArgument,
    output: ashore.OutputOption,
    recipe: Annotated[str, Option(metavar="NAME", help="`plankwatch recipes` lists them.")] = "default",
    validation: Annotated[
        Path | None, Option(metavar="IMAGES", help="Labelled images to calibrate on.  [default: 15% of IMAGES]")
    ] = None,
    split: Annotated[Split, Option(help="What is held out. auto takes whole days or cruises where it can.")] = "auto",
    class_level: Annotated[
        int | None, Option(min=1, help="How deep the class folders lie: 2 for CRUISE/CLASS.  [default: 1]")
    ] = None,
    merge: Annotated[
        list[str] | None, Option(metavar="NAME=A,B", help="Train A and B as one class, or rename A. Repeat for more.")
    ] = None,
    ignore: Annotated[str, Option(metavar="A,B", help="Classes to leave out.")] = "",
    group: ashore.GroupOption = None,
    non_living: ashore.NonLivingOption = None,
    credit: ashore.CreditOption = None,
    notice: ashore.NoticeOption = None,
    seed: _Seed = 0,
    epochs: _Epochs = None,
    weights: _Weights = None,
    side_px: _Side = None,
    middle_share: Annotated[float | None, Option(min=0.1, max=1, help="Of each ROI's length to keep.")] = None,
    batch_size: Annotated[int | None, Option(min=2)] = None,
    learning_rate: Annotated[float | None, Option(min=1e-8, max=1)] = None,
    starts: Annotated[int | None, Option(min=1, help="Of a Plonus recipe's first step.  [default: 100]")] = None,
    views: Annotated[int | None, Option(help="Average over 1, 2, 4 or 8 turned and mirrored copies.")] = None,
    copies: _Copies = None,
) -> None:
    """Train and calibrate a model. After an interruption, the same command goes on where it stopped."""
    ashore.require_train_extra()
    from plankwatch_training.dataset import Sources
    from plankwatch_training.recipes import Changes, recipe_named

    if validation and split != "auto":
        raise typer.BadParameter("--validation names the validation images already.", param_hint="--split")
    merges = ashore.named_lists(merge, "--merge")
    sources = Sources(images, validation, split, class_level, merges, ashore.names_in(ignore))
    changes = Changes(epochs, weights, side_px, middle_share, batch_size, learning_rate, starts, views, copies)
    about = ashore.description(group, non_living, credit, notice)
    recipe_named(recipe, changes)  # A mistake should not wait for TensorFlow to load.
    from plankwatch_training.train import train

    ashore.announce(train(sources, output, recipe, changes, about, seed=seed, say=say), output)


@app.command()
def recipes() -> None:
    """List the recipes that `train` knows."""
    from plankwatch.tables import write_rows
    from plankwatch_training.recipes import RECIPES

    rows = [(name, recipe.preprocessing.side_px, recipe.weights, recipe.summary) for name, recipe in RECIPES.items()]
    write_rows(sys.stdout, "table", ["recipe", "side_px", "weights", "network"], iter(rows))


@app.command()
def cutouts(
    report: Annotated[Path, Argument(help="BIIGLE's CSV report of image annotations, or its zip file.")],
    slides: Annotated[Path, Argument(help="The folder with the annotated images.")],
    output: Annotated[Path, Option(metavar="DIR", help="Gets class folders in `plain` and in `masked`.")],
    annotator: Annotated[str | None, Option(metavar="NAME", help="Whose label counts where labels differ.")] = None,
    margin_px: Annotated[int, Option(min=0, max=1000)] = 10,
    radius_px: Annotated[int, Option(min=1, max=1000, help="How far an object may reach from a point or line.")] = 50,
    refine: Annotated[bool, Option(help="Shrink each drawn outline to the object.")] = True,
) -> None:
    """Cut annotated objects out of virtual slides, with and without their background."""
    ashore.require_train_extra()
    from plankwatch_training.slides.cutouts import Cutting, cut_out

    counts = cut_out(report, slides, output, Cutting(annotator, margin_px, radius_px, refine), say)
    print(f"Cut {counts.total():,} objects of {len(counts)} classes into {output}.")


@app.command()
def experiment(
    sets: Annotated[list[Path], Argument(help="Each expedition's labelled images, or its folder from `cutouts`.")],
    output: Annotated[Path, Option(metavar="DIR", help="Gets the runs, their means, the ANOVA and the effects.")],
    recipe: Annotated[
        list[str] | None, Option(metavar="NAME", help="Repeat for more.  [default: kloster-vgg16-1fc]")
    ] = None,
    share: Annotated[
        list[float] | None, Option(min=0.001, max=1, help="Of each class. Repeat for more.  [default: 1 and 0.1]")
    ] = None,
    folds: Annotated[int, Option(min=2, help="Within a set.")] = 4,
    replicates: Annotated[int | None, Option(min=1, help="Between sets.  [default: 3, and 5 for a share]")] = None,
    least_images: Annotated[int, Option(min=1, help="That a class needs in every set.")] = 40,
    seed: _Seed = 0,
    epochs: _Epochs = None,
    weights: _Weights = None,
    side_px: _Side = None,
    copies: _Copies = None,
) -> None:
    """Compare recipes, amounts of data, masking and expeditions, as Kloster et al. 2020 did."""
    ashore.require_train_extra()
    from plankwatch.tables import write_rows
    from plankwatch_training.experiment.design import Design
    from plankwatch_training.experiment.run import rows_of, run_experiment
    from plankwatch_training.recipes import Changes

    names, shares = tuple(dict.fromkeys(recipe or Design.recipes)), tuple(dict.fromkeys(share or Design.shares))
    changes = Changes(epochs=epochs, weights=weights, side_px=side_px, copies=copies)
    analysis = run_experiment(sets, output, Design(names, shares, folds, replicates, least_images), changes, seed, say)
    for title, table in zip(("Means", "Analysis of variance", "Effects"), analysis, strict=True):
        print(f"\n{title}")
        write_rows(sys.stdout, "table", list(table), iter(rows_of(table.round(4))))
