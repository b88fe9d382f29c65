"""Commands that keep a cruise safe: check, status, backup and restore."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from plankwatch.cli.terminal import MODEL_HELP, ConfigOption, DatabaseOption, start_logging
from plankwatch.errors import PlankwatchError

app = typer.Typer()
_COLOURS = {"ok": "green", "warn": "yellow", "FAIL": "red"}


@app.command()
def check(
    rois: Annotated[Path | None, Argument(help="The folder that Autodeck writes to.")] = None,
    config: ConfigOption = None,
    model: Annotated[str | None, Option("--model", metavar="MODEL", help=MODEL_HELP)] = None,
    db: DatabaseOption = None,
    days: Annotated[float, Option(min=0, help="The length of the cruise.")] = 21,
    rate: Annotated[float, Option(min=0, help="The ROIs a second to allow for.")] = 50,
    listen_s: Annotated[float, Option(min=0, help="How long to wait for each feed.")] = 10,
) -> None:
    """Test everything before sailing. Exits with 1 if anything fails."""
    from plankwatch.check.everything import check
    from plankwatch.config_file import load_config
    from plankwatch.log import one_line

    start_logging("critical")
    settings, failures = load_config(config, {"rois": rois, "model": model, "db": db}), 0
    for verdict, subject, text in check(settings, days, rate, listen_s):
        typer.echo(f"{typer.style(f'{verdict:4}', fg=_COLOURS[verdict], bold=True)}  {subject:10}  {one_line(text)}")
        failures += verdict == "FAIL"
    print(f"\nNot ready: {failures} failed." if failures else "\nNothing failed.")
    raise typer.Exit(bool(failures))


@app.command()
def status(
    config: ConfigOption = None,
    db: DatabaseOption = None,
    as_json: Annotated[bool, Option("--json", help="Print the status message.")] = False,
) -> None:
    """Say how the daemon is doing. Exits with 1 if it has alarms, and 3 if it does not answer."""
    from plankwatch.publish.board import describe_status
    from plankwatch.publish.monitor import ask_status

    if not (message := ask_status(path := _database(config, db))):
        print(f"NOT RUNNING: no daemon answers for {path}. For the service, see: journalctl -u plankwatch -n 20")
        raise typer.Exit(3)
    print(message.model_dump_json(indent=2) if as_json else describe_status(message))
    raise typer.Exit(bool(message.alarms))


@app.command()
def backup(
    folder: Annotated[Path, Argument(help="Where the backups go, best on another disk.")],
    config: ConfigOption = None,
    db: DatabaseOption = None,
    keep: Annotated[int, Option(min=1, help="How many backups of this database to keep there.")] = 3,
) -> None:
    """Make a verified copy of the database, also while the daemon runs."""
    from plankwatch.store.backup import back_up

    path, rois = back_up(_database(config, db), folder, keep)
    print(f"Wrote {path}, with {rois:,} ROIs.")


@app.command()
def restore(
    backup: Annotated[Path, Argument(help="A file that `backup` wrote.")],
    config: ConfigOption = None,
    db: DatabaseOption = None,
) -> None:
    """Put a backup in the place of a damaged database."""
    from plankwatch.store.backup import restore

    if backup.is_dir():
        raise PlankwatchError(f"{backup} is a folder. Name the newest backup in it.")
    rois, kept = restore(backup, path := _database(config, db))
    print(f"Restored {path}, with {rois:,} ROIs." + (f" The file that was there is kept as {kept}." if kept else ""))
    print("Start the daemon: it adds the later ROIs from their files, and notes and live readings from its journal.")


def _database(config: Path | None, db: Path | None) -> Path:
    from plankwatch.config_file import load_config

    return db or load_config(config, {}).db
