"""Hours of a tow: links to real ROIs, with simulated frames and fixes."""

import math
import os
from datetime import UTC, datetime, timedelta

from plankwatch.autodeck.frames import frame_line
from plankwatch.autodeck.names import clock_ms_of, frame_log_path, roi_path
from plankwatch.simulate.tow import rmc_sentence

BEGAN = datetime(2018, 10, 15, tzinfo=UTC)
FRAMES_PER_S, FRAMES_PER_ROI = 25, 3
ROIS_AN_HOUR = 3600 * FRAMES_PER_S // FRAMES_PER_ROI


def write_hour(folder, tow, hour, originals):
    """An hour at 8 knots, between 5 and 85 m every four minutes, with a ROI in every third frame."""
    frames, fixes = [], []
    for frame in range(3600 * FRAMES_PER_S):
        elapsed_s = hour * 3600 + frame / FRAMES_PER_S
        moment = BEGAN + timedelta(seconds=elapsed_s)
        pressure_dbar = 5 + 80 * abs(elapsed_s % 240 - 120) / 120
        frames.append(
            frame_line(clock_ms_of(moment), [3.5, 10 - 4 * math.tanh(pressure_dbar / 10 - 3), pressure_dbar, 33])
        )
        if frame % FRAMES_PER_S == 0:
            fixes.append(rmc_sentence(moment, 55 + 0.2 * math.sin(elapsed_s / 9000), 2 + elapsed_s * 6e-5))
        if frame % FRAMES_PER_ROI == 0:
            path = roi_path(tow, moment, 0)
            path.parent.mkdir(parents=True, exist_ok=True)
            os.link(next(originals), path)
    frame_log_path(path.parent).write_text("".join(frames))
    (folder / f"gps-{hour:02}.log").write_text("".join(fixes))
