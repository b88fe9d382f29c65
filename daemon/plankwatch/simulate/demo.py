"""The real daemon on a simulated tow."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from plankwatch.config import Config, ShiftSettings
from plankwatch.options import DEFAULT_DATABASE
from plankwatch.publish.monitor import monitor
from plankwatch.run.daemon import Daemon
from plankwatch.simulate.replay import next_tow
from plankwatch.simulate.tow import FRAME_VOLUME_ML, simulate_tow

_FINISH_S = 30.0


def demo(folder: Path, seconds: float, publish: str, interrupt: threading.Event, say: Callable[[str], None]) -> int:
    """Tow for `seconds` or until interrupted, showing the daemon's own messages. Returns the ROIs simulated."""
    rois = folder / "rois"
    rois.mkdir(parents=True, exist_ok=True)
    config = Config(
        rois=rois,
        model="demo",
        db=folder / DEFAULT_DATABASE,
        publish=publish,
        frame_volume_ml=FRAME_VOLUME_ML,
        shift=ShiftSettings(window_s=10, step_s=1),  # Short, so that the front shows within a short tow.
    )
    stop = threading.Event()

    def tow() -> int:
        try:
            before = daemon.status().classified
            written = simulate_tow(next_tow(rois), seconds, interrupt)
            deadline = time.monotonic() + _FINISH_S
            while daemon.status().classified < before + written and time.monotonic() < deadline:
                if stop.wait(0.05):
                    break
            return written
        finally:
            stop.set()

    with Daemon(config) as daemon, ThreadPoolExecutor(2) as threads:
        say(f"Another terminal can follow it with: plankwatch monitor {daemon.endpoint}")
        running, towing = threads.submit(daemon.run, stop), threads.submit(tow)
        try:
            monitor(daemon.endpoint, running.done)
        finally:
            interrupt.set()
        running.result()
        return towing.result()
