"""Commands for stored results: query, add and export."""

import sys
from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Argument, Option

from plankwatch.cli.terminal import (
    ConfigOption,
    DatabaseOption,
    FiltersOption,
    LaybackOption,
    NavigationOption,
    RateOption,
    SensorsOption,
    VolumeOption,
    say,
    start_logging,
)
from plankwatch.errors import PlankwatchError
from plankwatch.options import DEFAULT_DATABASE, TableFormat

app = typer.Typer()


@app.command()
def query(
    sql: Annotated[str, Argument(help="SQL over the views: tows, rois, community, abundance, profile and others.")],
    db: Annotated[Path, Option(metavar="FILE", help="The results.")] = Path(DEFAULT_DATABASE),
    form: Annotated[TableFormat, Option("--format")] = "table",
) -> None:
    """Run SQL on the results. It cannot change them."""
    from plankwatch.store.query import query
    from plankwatch.tables import write_rows

    with query(db, sql) as answer:
        write_rows(sys.stdout, form, answer.columns, answer.rows)
    if answer.notice:
        say(answer.notice)


@app.command()
def add(
    db: DatabaseOption = None,
    config: ConfigOption = None,
    navigation: NavigationOption = None,
    sensors: SensorsOption = None,
    frame_volume_ml: VolumeOption = None,
    frame_rate_hz: RateOption = None,
    layback_m: LaybackOption = None,
    filters: FiltersOption = None,
    forget: Annotated[list[str] | None, Option(metavar="SOURCE", help="Remove a log that was added before.")] = None,
) -> None:
    """Add GPS, sensors, the frame volume or other filters to stored tows."""
    from plankwatch.config_file import load_config
    from plankwatch.run.amend import amend

    start_logging("critical")
    water = {"frame_volume_ml": frame_volume_ml, "frame_rate_hz": frame_rate_hz, "layback_m": layback_m}
    settings = load_config(config, water | {"db": db, "navigation": navigation, "sensors": sensors, "filters": filters})
    logs, tows, problems = amend(settings, forget or ())
    for log in logs:
        print(f"{log.name}: {log.readings:,} readings, {log.first_at:%F %T} to {log.last_at:%F %T} UTC.")
        if log.skipped:
            print(f"  Bad lines: {log.skipped:,}, such as {log.problem}.")
    for tow in tows:
        print(f"{tow.tow}: {tow.rois:,} ROIs, {tow.with_depth:,} with a depth, {tow.with_position:,} with a position.")
    if problems:
        raise PlankwatchError("\n".join(problems))


@app.command()
def export(
    form: Annotated[Literal["folders"], Argument(metavar="FORMAT", help="folders: reviewed ROIs, to train on.")],
    output: Annotated[Path, Option(metavar="PATH", help="What to write. It must not exist.")],
    db: Annotated[Path, Option(metavar="FILE", help="The results.")] = Path(DEFAULT_DATABASE),
) -> None:
    """Hand results on."""
    from plankwatch_exporters.training_folders import export_training_folders

    counts = export_training_folders(db, output, say)
    print(f"Wrote {counts.total():,} ROIs in {len(counts):,} class {form} to {output}.")
