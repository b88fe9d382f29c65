"""Watches the computer and the pipeline from outside: the disk, the clock, the GPU, and threads that have stuck."""

import time

from plankwatch.alarms import AFTERMATH_S, Alarms
from plankwatch.config import Config
from plankwatch.files import free_bytes
from plankwatch.pace import Pace
from plankwatch.run import service
from plankwatch.run.pipeline import Pipeline

HUNG_S = 30.0
_LEAST_STEP_S = 5.0


def lack_of_room(config: Config) -> str | None:
    """A full disk is met before it is quite full, so that notes and live readings can still be stored."""
    if (free := free_bytes(config.db)) is None or free > config.files.least_free_mb * 1e6:
        return None
    return (
        f"The disk of {config.db} has only {free / 1e6:,.0f} MB free. Classifying waits until there are over "
        f"{config.files.least_free_mb:,g} MB, and no image is lost. Delete other files."
    )


class Lookout:
    def __init__(self, alarms: Alarms, pipeline: Pipeline) -> None:
        self._alarms = alarms
        self._pipeline = pipeline
        self._began = time.monotonic()
        self._clock_offset_s = time.time() - self._began
        self._pace = Pace(1, 0.5)

    @property
    def age_s(self) -> float:
        return time.monotonic() - self._began

    def look(self, *, is_paused: bool = False) -> None:
        self._pace.run_if_due(lambda: self._look(is_paused))

    def _look(self, is_paused: bool) -> None:
        pipeline, alarms = self._pipeline, self._alarms
        lack = lack_of_room(pipeline.setup.config)
        pipeline.inbox.hold(lack is not None)
        alarms.set("disk", lack)
        problem = pipeline.setup.model.gpu_problem
        alarms.set("gpu", problem and f"A GPU is present, but the CPU is classifying. {problem}")

        before_s, self._clock_offset_s = self._clock_offset_s, time.time() - time.monotonic()
        if abs(step_s := self._clock_offset_s - before_s) > _LEAST_STEP_S:
            message = (
                f"This computer's clock has jumped by {step_s:+,.0f} s. ROIs keep the instrument's time. Notes, and "
                "feeds that carry no time or date, go by this clock. Check that it is right."
            )
            alarms.set("clock step", message, AFTERMATH_S)

        ages_s = {} if is_paused else pipeline.progress.ages_s()
        hangs = max(ages_s.get("find", 0), ages_s.get("read", 0)) > HUNG_S
        alarms.set("share", "The Autodeck folder has stopped answering. Check the share." if hangs else None)
        hangs = ages_s.get("logs", 0) > HUNG_S
        alarms.set("logs", "A sensor or navigation file has stopped answering. Check its share." if hangs else None)
        stuck = service.stuck_jobs(ages_s)
        message = f"Work has stopped in: {', '.join(stuck)}. systemd restarts the daemon; without it, do so yourself."
        alarms.set("stuck", message if stuck else None)
        if service.is_service():
            status = pipeline.bulletin.status()
            line = f"{status.condition}: {status.classified:,} classified, {len(status.alarms)} alarms"
            service.notify(f"STATUS={line}", *([] if stuck else ["WATCHDOG=1"]))
