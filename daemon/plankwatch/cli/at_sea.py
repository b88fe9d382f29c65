"""Commands for a tow: init, run and monitor."""

import math
import shlex
import signal
import time
from functools import partial
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from plankwatch.cli.terminal import (
    DEVICE_HELP,
    MODEL_HELP,
    ConfigOption,
    DatabaseOption,
    FiltersOption,
    LaybackOption,
    NavigationOption,
    RateOption,
    SensorsOption,
    VolumeOption,
    start_logging,
    stop_on_signals,
)
from plankwatch.cli.tuning import tune_daemon, tune_for_gpu
from plankwatch.errors import PlankwatchError
from plankwatch.options import DEFAULT_ENDPOINT, DEFAULT_HTTP, Device, LogFormat

app = typer.Typer()


@app.command()
def init(file: Annotated[Path, Argument(help="The file to write.")] = Path("plankwatch.toml")) -> None:
    """Write a commented config file."""
    from plankwatch.config_file import write_template

    file = file / "plankwatch.toml" if file.is_dir() else file
    write_template(file)
    print(f"Wrote {file}. Set `rois` and `model` in it, then: plankwatch run --config {shlex.quote(str(file))}")


@app.command()
def run(
    rois: Annotated[Path | None, Argument(help="The cruise, rois or tow folder that Autodeck writes to.")] = None,
    config: ConfigOption = None,
    model: Annotated[str | None, Option("--model", metavar="MODEL", help=MODEL_HELP)] = None,
    db: DatabaseOption = None,
    year: Annotated[int | None, Option(help="The year the cruise began, if file times cannot tell.")] = None,
    day_base: Annotated[int | None, Option(metavar="0|1", help="Whether 1 January is d000 or d001.")] = None,
    frame_volume_ml: VolumeOption = None,
    frame_rate_hz: RateOption = None,
    navigation: NavigationOption = None,
    sensors: SensorsOption = None,
    layback_m: LaybackOption = None,
    filters: FiltersOption = None,
    device: Annotated[Device | None, Option(help=f"{DEVICE_HELP}  [default: auto]")] = None,
    publish: Annotated[
        str | None, Option(metavar="ENDPOINT|off", help=f"[default: {DEFAULT_ENDPOINT}, or off with --once]")
    ] = None,
    http: Annotated[
        str | None,
        Option(metavar="HOST:PORT|off", help=f"The bridge page.  [default: {DEFAULT_HTTP}, or off with --once]"),
    ] = None,
    once: Annotated[bool, Option("--once", help="Work through what is there, and exit.")] = False,
    log_format: Annotated[LogFormat, Option(help="One line an event, on standard error.")] = "text",
) -> None:
    """Classify a tow as Autodeck writes it. SIGHUP reloads the settings and the model."""
    stop = stop_on_signals()
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    tune_daemon()
    from plankwatch.config_file import load_config

    flags = {"rois": rois, "model": model, "db": db, "year": year, "day_base": day_base, "device": device}
    flags["filters"] = filters
    water = {"frame_volume_ml": frame_volume_ml, "frame_rate_hz": frame_rate_hz, "layback_m": layback_m}
    sockets_and_logs = {"publish": publish, "http": http, "navigation": navigation, "sensors": sensors}
    read_settings = partial(load_config, config, flags | water | sockets_and_logs)
    settings = read_settings()
    from plankwatch.classify.devices import tries_gpu
    from plankwatch.run.daemon import Daemon

    if tries_gpu(settings.device):
        tune_for_gpu()
    start_logging("info", log_format)
    with Daemon(settings, once=once) as daemon:
        signal.signal(signal.SIGHUP, lambda *_: stop.set() if once else daemon.reload(read_settings))
        status = daemon.run(stop)
    print(f"{settings.db} holds {status.classified:,} classified ROIs and {status.rejected:,} rejects.")
    if status.tow:
        print(f"The newest, in tow {status.tow}, was captured at {status.last_captured_at}.")
    elif not status.rejected and not status.backlog:
        print(f"No files like dDDD/hHH/roi.TTTTTTTTCC.tif were found in {settings.rois}.")
    if status.ignored:
        print(f"Other files in the hour folders, which were ignored: {status.ignored:,}.")
    if status.backlog:
        print(f"{status.backlog:,} files are left for the next start.")
    if once and "source" in status.alarms:
        raise PlankwatchError(f"Not every folder was classified: {status.alarms['source']}")


@app.command()
def monitor(
    endpoint: Annotated[str, Argument(help="Where the daemon publishes.")] = DEFAULT_ENDPOINT,
    seconds: Annotated[float | None, Option(min=0, help="Stop after this long.")] = None,
    raw: Annotated[bool, Option("--raw", help="Print each message as it was sent.")] = False,
) -> None:
    """Show a running daemon's counts in the terminal."""
    stop = stop_on_signals()
    from plankwatch.publish.monitor import frames, monitor

    deadline = math.inf if seconds is None else time.monotonic() + seconds

    def done() -> bool:
        return stop.is_set() or time.monotonic() >= deadline

    if raw:
        for arrived in frames(endpoint, done):
            for frame in arrived:
                print(frame.decode(errors="replace"), flush=True)
    else:
        monitor(endpoint, done)
