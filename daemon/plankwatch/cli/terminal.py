"""What the commands share: common options, remarks, logs and signals."""

import signal
import sys
import threading
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from plankwatch.options import DEFAULT_DATABASE, FILTERS_HELP, Device, LogFormat

if TYPE_CHECKING:
    from plankwatch.classify.model import Model

MODEL_HELP = "An .onnx file from `train`, or a built-in model: demo or zoolake."
DEVICE_HELP = "auto takes an NVIDIA GPU where there is one; cuda never runs on the CPU."
ModelOption = Annotated[str, typer.Option("--model", metavar="MODEL", help=MODEL_HELP)]
NavigationOption = Annotated[
    list[str] | None, typer.Option(metavar="SOURCE", help="Positions, as NMEA or a table. Repeat for more.")
]
SensorsOption = Annotated[
    list[str] | None, typer.Option(metavar="SOURCE", help="The vehicle's depth and sensors. Repeat for more.")
]
ConfigOption = Annotated[Path | None, typer.Option(metavar="FILE", help="Settings, as `init` writes. Flags win.")]
DatabaseOption = Annotated[
    Path | None, typer.Option(metavar="FILE", help=f"The results.  [default: {DEFAULT_DATABASE}]")
]
VolumeOption = Annotated[float | None, typer.Option(help="The water in one frame. Without it there are only counts.")]
RateOption = Annotated[float | None, typer.Option(help="Frames a second, to estimate volume without hHHctd.dat.")]
LaybackOption = Annotated[float | None, typer.Option(help="How far the vehicle is behind the GPS antenna.")]
RoisOption = Annotated[Path | None, typer.Option(metavar="FOLDER", help="Where the ROIs are now, if they have moved.")]
FiltersOption = Annotated[str | None, typer.Option(metavar="SET", help=f"Probability filters: {FILTERS_HELP}")]
DeviceOption = Annotated[Device, typer.Option(help=DEVICE_HELP)]


def say(text: str) -> None:
    """Remarks go to standard error, which leaves standard output for results."""
    sys.stderr.write(f"{text}\n")


def stop_on_signals() -> threading.Event:
    """An event that SIGTERM and Ctrl-C set."""
    stop = threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        # The handler may interrupt the main thread inside the event's own lock, so another thread sets it.
        signal.signal(number, lambda *_: threading.Thread(target=stop.set).start())
    return stop


def start_logging(level: str, form: LogFormat = "text") -> None:
    from plankwatch import log

    log.start_logging(level, form)


def open_model(source: str, device: Device) -> "Model":
    from plankwatch.classify.model import Model

    model = Model(source, device)
    say(f"Model {model.name} runs on {model.provider}.")
    for remark in filter(None, (model.gpu_problem, model.card.notice)):
        say(remark)
    return model
