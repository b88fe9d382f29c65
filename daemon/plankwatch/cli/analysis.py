"""Commands that hold results against labels: evaluate, validate and fit-law."""

import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer
from typer import Argument, Option

from plankwatch.cli import ashore
from plankwatch.cli.ashore import LabelledArgument, OutputOption
from plankwatch.cli.terminal import DeviceOption, FiltersOption, ModelOption, open_model, say
from plankwatch.options import DEFAULT_DATABASE, TableFormat

if TYPE_CHECKING:
    from plankwatch.classify.evaluation import Rows

app = typer.Typer()
_Table = Literal["classes", "filters", "purity", "threshold", "top-k", "candidates"]
_Format = Annotated[TableFormat, Option("--format")]
_TITLES = {
    "classes": "Each class",
    "filters": "Each filter, on the model's calibration images",
    "purity": "Living classes before and after the filters (Table 3 of Plonus et al. 2021)",
    "threshold": "The pure-class threshold, with 100 bootstraps of 75%",
    "top-k": "Recall against review effort (Table 4)",
    "candidates": "Images with each class among their top three (Table 5)",
}


@app.command()
def evaluate(
    images: LabelledArgument,
    model: ModelOption,
    filters: FiltersOption = None,
    table: Annotated[_Table | None, Option(help="Only this one.  [default: all, or classes in CSV]")] = None,
    plots: Annotated[
        Path | None, Option(metavar="FILE.png", help="Each class against its filter. Or .pdf, .svg.")
    ] = None,
    form: _Format = "table",
    device: DeviceOption = "auto",
) -> None:
    """Measure a model on labelled images."""
    from plankwatch.classify.calibration import OWN_FILTERS
    from plankwatch.classify.evaluation import evaluate
    from plankwatch.classify.facts import summarise
    from plankwatch.config_file import load_config

    filter_set = load_config(None, {"filters": filters}).filters or OWN_FILTERS
    opened = open_model(model, device)
    evaluation = evaluate(images, opened, say, filter_set)
    if plots:
        from plankwatch_training.filter_plots import plot_filters

        plot_filters(evaluation, plots)
    tables = evaluation.tables()
    if form == "json":
        about = {"model": opened.sha256, "notice": opened.card.notice, "filter_set": filter_set}
        print(json.dumps(tables[table] if table else about | evaluation.quality.model_dump() | tables, indent=2))
        return
    for name in [table] if table else ["classes"] if form == "csv" else tables:
        if form == "table":
            print(f"\n{_TITLES[name]}")
        _show(tables[name], form)
    (print if form == "table" else say)(f"\n{summarise(evaluation.quality)}")


@app.command()
def validate(
    tow: Annotated[str, Argument(help="Its name in the `tows` view.")],
    db: Annotated[Path, Option(metavar="FILE", help="The results.")] = Path(DEFAULT_DATABASE),
    images: Annotated[
        Path | None, Option(help="The tow's ROIs, sorted.  [default: its reviewed random sample]")
    ] = None,
    form: _Format = "table",
) -> None:
    """Test whether each class is predicted where it really is, by Dutilleul's modified t-test."""
    from plankwatch.store.maps import compare_maps

    _show([row._asdict() for row in compare_maps(db, tow, images, say)], form)


@app.command()
def fit_law(
    sets: Annotated[list[Path], Argument(help="Three or more validated field sets, each as labelled images.")],
    model: ModelOption,
    output: OutputOption,
    device: DeviceOption = "auto",
) -> None:
    """Fit a model's a and b on validated field sets."""
    ashore.require_train_extra()
    from plankwatch_training.field_law import refit_law

    law, rows = refit_law(open_model(model, device), sets, output, say)
    _show(rows, "table")
    print(f"\nWrote {output}, with t = {law.a:.3g}·e^({law.b:.3g}·BC) for {law.sample_size:,} ROIs.")


def _show(rows: "Rows", form: TableFormat) -> None:
    from plankwatch.tables import write_rows

    def short(name: str, value: object) -> object:
        return value if not isinstance(value, float) else float(f"{value:.3g}") if name == "p" else round(value, 3)

    if rows:
        write_rows(sys.stdout, form, list(rows[0]), ([short(*cell) for cell in row.items()] for row in rows))
