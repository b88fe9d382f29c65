"""The real daemon on a simulated tow."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from pathlib import Path

from plankwatch.config import AlertSettings, Config, LogSource, ShiftSettings
from plankwatch.errors import PlankwatchError
from plankwatch.options import DEFAULT_DATABASE
from plankwatch.publish.monitor import monitor
from plankwatch.run.daemon import Daemon
from plankwatch.simulate.replay import next_tow
from plankwatch.simulate.sea import Sea
from plankwatch.simulate.tow import FRAME_VOLUME_ML, SPEED_M_S, SimulatedTow

_HEAD_START_S = 270  # so that the page has legs to show from its first moment
_FINISH_S = 60.0


def demo(
    folder: Path, seconds: float, publish: str, http: str, interrupt: threading.Event, say: Callable[[str], None]
) -> int:
    """Tow for `seconds` or until interrupted, showing the daemon's own messages. Returns the ROIs simulated."""
    (rois := folder / "rois").mkdir(parents=True, exist_ok=True)
    tow = next_tow(rois)
    (gps_log := folder / f"simulated-gps-{tow.name}.log").touch()
    config = Config(
        rois=rois,
        model="demo",
        db=folder / DEFAULT_DATABASE,
        publish=publish,
        http=http,
        caption="The plankton is simulated.",
        frame_volume_ml=FRAME_VOLUME_ML,
        navigation=[LogSource(source=str(gps_log))],
        # Short windows, so that the front shows within a short tow.
        shift=ShiftSettings(window_s=30, step_s=5),
        alerts=AlertSettings(window_s=30, per_m3={"noctiluca": 2000}),
    )
    stop = threading.Event()

    def go_on() -> int:
        try:
            written = at_first + simulated.run(head_start_s + seconds, interrupt)
            deadline = time.monotonic() + _FINISH_S
            while daemon.status().classified < before.classified + written and time.monotonic() < deadline:
                if stop.wait(0.05):
                    break
            return written
        finally:
            stop.set()

    with Daemon(config) as daemon, ThreadPoolExecutor(2) as threads:
        before = daemon.status()  # An earlier tow in this folder must not be overlapped.
        if problem := before.alarms.get("publish") or before.alarms.get("page"):
            raise PlankwatchError(problem)
        head_start_s = _HEAD_START_S if before.data_age_s is None else min(_HEAD_START_S, max(0, before.data_age_s - 1))
        sea = Sea(front_m=SPEED_M_S * (head_start_s + min(20, seconds / 3)))
        simulated = SimulatedTow(tow, gps_log, sea, datetime.now(UTC) - timedelta(seconds=head_start_s))
        at_first = simulated.run(head_start_s, interrupt)
        if daemon.url:
            say(f"Open the bridge page: {daemon.url}")
        say(f"Another terminal can follow it with: plankwatch monitor {daemon.endpoint}")
        running, towing = threads.submit(daemon.run, stop), threads.submit(go_on)
        try:
            monitor(daemon.endpoint, running.done)
        finally:
            interrupt.set()
        running.result()
        return towing.result()
