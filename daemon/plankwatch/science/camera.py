"""When the camera ran, and how many frames it took."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from plankwatch.science.series import Floats, Times

SHORTEST_RUN_MS = 10_000  # A few ROIs close together show too little of the camera's time to give a volume.
_FRAME_REACH_MS = 500  # A ROI any later than this after a logged frame is not of that frame.
_TICK_MS = 100


class Ticks(NamedTuple):
    """Instants that each stand for the time until the next. Every ROI has one at, or just before, its time."""

    at_ms: Times
    frames: Floats  # NaN if unknown
    logged: NDArray[np.bool_]


def camera_ticks(frame_ms: Times, roi_ms: Times, frame_rate_hz: float | None, longest_gap_s: float) -> Ticks:
    """Logged frames count one each. Without them, the camera ran between ROIs that are close enough together.

    Both arrays rise strictly.
    """
    frames_before = np.searchsorted(frame_ms, roi_ms, "right")
    unlogged = roi_ms - np.append(-_FRAME_REACH_MS, frame_ms)[frames_before] >= _FRAME_REACH_MS
    roi_ms, frames_before = roi_ms[unlogged], frames_before[unlogged]
    breaks = (np.diff(roi_ms) > longest_gap_s * 1000) | (np.diff(frames_before) > 0)

    at_ms, frames = [frame_ms], [np.ones(len(frame_ms))]
    for run in np.split(roi_ms, np.flatnonzero(breaks) + 1) if len(roi_ms) else ():
        ticks = np.union1d(run, np.arange(run[0] // _TICK_MS + 1, run[-1] // _TICK_MS + 1) * _TICK_MS)
        rate_hz = frame_rate_hz if frame_rate_hz and run[-1] - run[0] >= SHORTEST_RUN_MS else np.nan
        at_ms.append(ticks)
        frames.append(np.append(np.diff(ticks) / 1000 * rate_hz, rate_hz / rate_hz))  # The last ROI had one frame.
    order = np.argsort(np.concatenate(at_ms), kind="stable")
    return Ticks(np.concatenate(at_ms)[order], np.concatenate(frames)[order], order < len(frame_ms))
