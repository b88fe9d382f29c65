"""The command line. Each command imports what it needs when it is called, so that `--help` is quick."""

import sys
from typing import Annotated

import typer

from plankwatch.cli import analysis, at_sea, corrections, model_files, models, rehearsal, results, training, upkeep
from plankwatch.cli.terminal import say
from plankwatch.cli.tuning import tune_any_command
from plankwatch.errors import PlankwatchError

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
for commands in (rehearsal, at_sea, upkeep, results, corrections, analysis, training, models):
    app.add_typer(commands.app)
app.add_typer(model_files.app, name="model")


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"plankwatch {version('plankwatch')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """Live plankton classification for the Video Plankton Recorder. Try `plankwatch demo`."""


def main() -> None:
    tune_any_command()
    try:
        app(prog_name="plankwatch")
    except PlankwatchError as error:
        say(f"Error: {error}")
        sys.exit(1)
    except OSError as error:
        say(f"Error: {error.filename}: {error.strerror}." if error.filename else f"Error: {error}")
        sys.exit(1)
