"""Commands that need no instrument: demo, replay and draw."""

import shlex
import tempfile
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from plankwatch.cli.terminal import say, start_logging, stop_on_signals
from plankwatch.options import DEFAULT_DATABASE

app = typer.Typer()


@app.command()
def demo(
    seconds: Annotated[float, Option(min=0, max=86_400, help="How long to tow.")] = 180,
    folder: Annotated[Path | None, Option("--dir", help=f"Keep the ROIs and {DEFAULT_DATABASE} here.")] = None,
    publish: Annotated[str, Option(metavar="ENDPOINT", help="* is any free port.")] = "tcp://127.0.0.1:*",
    http: Annotated[str, Option(metavar="HOST:PORT|off", help="The bridge page. 0 is any free port.")] = "127.0.0.1:0",
) -> None:
    """Watch the daemon classify a simulated tow."""
    interrupt = stop_on_signals()
    if publish == "off":
        raise typer.BadParameter("the demo shows what the daemon publishes, so this cannot be off.")
    from plankwatch.simulate.demo import demo

    start_logging("error")
    print(f"The plankton is simulated. You join a tow through drawn organisms for {seconds:g} s, just before a front.")
    with nullcontext(folder) if folder else tempfile.TemporaryDirectory(prefix="plankwatch-demo-") as place:
        written = demo(Path(place), seconds, publish, http, interrupt, partial(print, flush=True))
    print(f"\nThe simulated tow wrote {written:,} ROIs.")
    if folder:
        print(f'Try: plankwatch query --db {shlex.quote(str(folder / DEFAULT_DATABASE))} "FROM community"')
    else:
        print("Add --dir DIR to keep them and the database.")


@app.command()
def replay(
    source: Annotated[Path, Argument(help="A recorded cruise or tow, or class folders.")],
    destination: Annotated[Path, Argument(help="The rois folder that a daemon watches.")],
    speed: Annotated[float, Option(min=0, help="Times real time; 0 is as fast as possible.")] = 1,
    rate: Annotated[float, Option(min=0, help="ROIs a second at speed 1, for class folders.")] = 20,
) -> None:
    """Play a recorded tow, or class folders, into a watched folder."""
    from plankwatch.simulate.replay import replay

    print(f"Replayed {replay(source, destination, speed=speed, rate_per_s=rate, say=say):,} ROIs.")


@app.command()
def draw(
    folder: Annotated[Path, Argument(help="A new folder.")],
    images: Annotated[int, Option(min=1, help="About how many.")] = 8000,
    seed: Annotated[int, Option(min=0)] = 0,
) -> None:
    """Write class folders of simulated plankton, to try `train` on."""
    from plankwatch.simulate.sea import draw_training_set

    print(f"Drew {draw_training_set(folder, images, seed):,} simulated organisms in {folder}.")
