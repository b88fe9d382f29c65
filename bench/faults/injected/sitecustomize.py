"""The faults that cannot be had for real. Python runs this at the start of the daemon and of its readers."""

import ctypes
import os
import sys
import time
from contextlib import suppress
from pathlib import Path

IS_READER = "plankwatch.read.readers" in sys.orig_argv


def flag(name):
    return Path(os.environ["FLAGS"], f"{name}.flag")


def wrap(owner, name):
    """The decorated function takes the place of `owner.name`, and is given the original first."""

    def replace(function):
        original = getattr(owner, name)
        setattr(owner, name, lambda *arguments, **options: function(original, *arguments, **options))

    return replace


def enter():
    """`inside` may be down again before anyone looks, so `begun` stays up."""
    flag("inside").touch()
    flag("begun").touch()


def flagged(owner, name):
    """The flag `inside` is up while the function runs."""

    @wrap(owner, name)
    def _(original, *arguments):
        enter()
        outcome = original(*arguments)
        flag("inside").unlink()
        return outcome


def no_events():
    from plankwatch.find import events

    events._Forward.dispatch = lambda *_: None


def impatient():
    from plankwatch.read import haul

    haul.TIME_LIMIT_S = 2
    if not IS_READER:
        from plankwatch.run import lookout, pipeline, service

        lookout.HUNG_S, service.PATIENCE_S, pipeline._MARK_EVERY_S = 2, 2, 0.2


def many_checkpoints():
    from plankwatch.store import connections

    connections._WRITING["checkpoint_threshold"] = "64KB"


def flag_first_start():
    from plankwatch.store import database

    flagged(database, "_create")


def flag_checkpoints():
    """Every commit is a checkpoint, and the flag is up from a batch's last statement until it is done."""
    from plankwatch.store import connections, ledger

    connections._WRITING["checkpoint_threshold"] = "1B"
    wrap(ledger.Ledger, "_add")(lambda original, *arguments: (original(*arguments), enter())[0])
    wrap(ledger.Ledger, "record")(lambda original, *arguments: (original(*arguments), flag("inside").unlink(True))[0])


def flag_surveys():
    """They follow one another without a pause, so that they meet the writer's commits and checkpoints."""
    from plankwatch.pace import Pace
    from plankwatch.run import surveyor
    from plankwatch.store import database

    surveyor._POLL_S, surveyor.Pace = 0.001, lambda *_: Pace(0, 0)
    flagged(database.Database, "side_transaction")


def later_version():
    from plankwatch.store import formats

    step = """ALTER TABLE results ADD COLUMN roi_px INTEGER; ALTER TABLE earlier_results ADD COLUMN roi_px INTEGER;
              UPDATE results SET roi_px = width_px * height_px"""
    formats.SCHEMA_VERSION += 1
    wrap(formats, "_script")(
        lambda original, name: step if name == f"to_{formats.SCHEMA_VERSION}.sql" else original(name)
    )
    flagged(formats, "migrate")


def hanging_share():
    """As on a hard NFS mount, every call on the share blocks while the flag is up."""

    def block(original, *arguments, **options):
        while arguments and str(arguments[0]).startswith(f"{os.environ['FLAGS']}/share") and flag("hang").exists():
            time.sleep(0.01)
        return original(*arguments, **options)

    for name in ("stat", "lstat", "listdir", "scandir", "open"):
        wrap(os, name)(block)


def hanging_model():
    from plankwatch.classify.model import Model

    wrap(Model, "score")(
        lambda original, *arguments: time.sleep(3600) if flag("hang").exists() else original(*arguments)
    )


def failing_gpu():
    """The CPU stands in for a GPU that fails, or gives NaN, as the flag says."""
    from plankwatch.classify import devices

    class Gpu:
        def __init__(self, session):
            self._session = session

        def run(self, *arguments):
            if flag("error").exists():
                raise RuntimeError("CUDA failure 719: unspecified launch failure")
            return [self._session.run(*arguments)[0] * (float("nan") if flag("nan").exists() else 1)]

    @wrap(devices, "open_session")
    def _(original, model, provider, *_):
        session = original(model, devices.CPU)
        return Gpu(session) if provider == devices.CUDA else session

    devices.gpu_present = lambda: True


def stepping_clock():
    """The flag holds the step in seconds."""

    def step_s():
        with suppress(FileNotFoundError, ValueError):
            return int(flag("step").read_text())
        return 0

    wrap(time, "time")(lambda original: original() + step_s())
    wrap(time, "time_ns")(lambda original: original() + step_s() * 10**9)


def fragile_decoder():
    from PIL import Image

    @wrap(Image, "open")
    def _(original, file, **options):
        if file.getvalue().endswith(b"CRASH"):
            ctypes.string_at(0)
        if file.getvalue().endswith(b"HANG"):
            time.sleep(3600)
        return original(file, **options)


for wanted in os.environ["INJECTED"].split():
    if not IS_READER or wanted in ("fragile_decoder", "hanging_share", "impatient"):
        globals()[wanted]()
