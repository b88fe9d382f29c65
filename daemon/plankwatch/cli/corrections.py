"""Commands that change stored results: correct and reclassify."""

import shlex
import sys
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from plankwatch.cli import ashore
from plankwatch.cli.terminal import (
    ConfigOption,
    DatabaseOption,
    DeviceOption,
    FiltersOption,
    LaybackOption,
    ModelOption,
    NavigationOption,
    RateOption,
    RoisOption,
    SensorsOption,
    VolumeOption,
    open_model,
    say,
    start_logging,
)
from plankwatch.errors import PlankwatchError
from plankwatch.options import DEFAULT_DATABASE

app = typer.Typer()


@app.command("add", help="Another name for `correct`.")
@app.command()
def correct(
    db: DatabaseOption = None,
    config: ConfigOption = None,
    tow: Annotated[list[str] | None, Option(help="Only this tow. Repeat for more.")] = None,
    navigation: NavigationOption = None,
    sensors: SensorsOption = None,
    frame_volume_ml: VolumeOption = None,
    frame_rate_hz: RateOption = None,
    layback_m: LaybackOption = None,
    field_of_view_mm: Annotated[float | None, Option(help="The width of a frame, for sizes.")] = None,
    clock_offset_s: Annotated[float | None, Option(help="What to add to the instrument's clock.")] = None,
    year: Annotated[int | None, Option(min=1980, max=2199, help="The year in which the tows really began.")] = None,
    exclude: Annotated[
        list[str] | None, Option(metavar="FROM/UNTIL", help="Time not to count: 2019-08-11T06:30/2019-08-11T06:45.")
    ] = None,
    filters: FiltersOption = None,
    group: ashore.GroupOption = None,
    labels: Annotated[Path | None, Option(metavar="FILE", help="An EcoTaxa export, for its validated labels.")] = None,
    forget: Annotated[list[str] | None, Option(metavar="SOURCE", help="Remove a log that was added before.")] = None,
    undo: Annotated[int | None, Option(metavar="N", help="Take back that correction.")] = None,
) -> None:
    """Correct stored tows, or add GPS, sensors or labels to them, without classifying again."""
    from plankwatch.config_file import load_config
    from plankwatch.run.amend import Wishes, amend

    start_logging("critical")
    water = {"frame_volume_ml": frame_volume_ml, "frame_rate_hz": frame_rate_hz, "layback_m": layback_m}
    camera = {"field_of_view_mm": field_of_view_mm, "clock_offset_s": clock_offset_s, "excluded": exclude}
    settings = load_config(
        config, water | camera | {"db": db, "navigation": navigation, "sensors": sensors, "filters": filters}
    )
    done = amend(
        settings, Wishes(tow or (), year, ashore.named_lists(group, "--group"), labels, forget or (), undo), say
    )
    for log in done.logs:
        print(f"{log.name}: {log.readings:,} readings, {log.first_at:%F %T} to {log.last_at:%F %T} UTC.")
        if log.skipped:
            print(f"  Bad lines: {log.skipped:,}, such as {log.problem}.")
    for name, rois, with_depth, with_position, first_at in done.coverage:
        print(
            f"{name}: {rois:,} ROIs, {with_depth:,} with a depth, {with_position:,} with a position, "
            f"from {first_at:%F %T} UTC."
        )
    if done.correction:
        print(f"To take this back: plankwatch correct --db {shlex.quote(str(settings.db))} --undo {done.correction}")
    if done.problems:
        raise PlankwatchError("\n".join(done.problems))


@app.command()
def reclassify(
    model: ModelOption,
    db: Annotated[Path, Option(metavar="FILE", help="The results.")] = Path(DEFAULT_DATABASE),
    rois: RoisOption = None,
    tow: Annotated[str | None, Option(help="Only this tow.")] = None,
    device: DeviceOption = "auto",
) -> None:
    """Classify stored tows with another model, keep both results, and compare them."""
    from plankwatch.batches import write_table
    from plankwatch.cruise import Cruise
    from plankwatch.run.reclassify import reclassify
    from plankwatch.store.selection import Selection

    outcomes = reclassify(db, open_model(model, device), rois, tow, say)
    with Cruise(db) as cruise, cruise.stream_table("compare", Selection(tow)) as comparison:
        write_table(comparison, "table", None, sys.stdout)
    if short := [f"{outcome.tow} ({outcome.missing:,})" for outcome in outcomes if outcome.missing]:
        raise PlankwatchError(
            f"These tows keep their model, because some of their files are gone, changed or unreadable: "
            f"{', '.join(short)}. "
            "Give --rois where they are now, and run it again: what is done is kept."
        )
