"""Tows a simulated VPR through the made-up sea, and writes what Autodeck would."""

import math
import threading
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np

from plankwatch.autodeck.names import clock_ms_of, frame_log_path, roi_path
from plankwatch.autodeck.tiff import encode_autodeck
from plankwatch.simulate.organisms import draw_organism
from plankwatch.simulate.sea import Sea

FRAME_VOLUME_ML = 80.0
_FRAMES_PER_S = 25
_SPEED_M_S = 4.0
_UNDULATION_S = 60.0


def vehicle_depth_m(elapsed_s: float) -> float:
    return 24 - 19 * math.cos(2 * math.pi * elapsed_s / _UNDULATION_S)


def simulate_tow(tow: Path, seconds: float, stop: threading.Event, seed: int = 0) -> int:
    """Write ROIs and frame lines in real time, crossing the front halfway. Returns the number of ROIs."""
    rng = np.random.default_rng(seed)
    sea = Sea(front_m=_SPEED_M_S * seconds / 2)
    began_at, began = datetime.now(UTC), time.monotonic()
    written = 0
    for frame in range(round(seconds * _FRAMES_PER_S)):
        elapsed_s = frame / _FRAMES_PER_S
        if stop.wait(max(0, began + elapsed_s - time.monotonic())):
            break
        moment = began_at + timedelta(seconds=elapsed_s)
        distance_m, depth_m = _SPEED_M_S * elapsed_s, vehicle_depth_m(elapsed_s)
        hour_folder = roi_path(tow, moment, 0).parent
        hour_folder.mkdir(parents=True, exist_ok=True)
        field = sea.per_m3(distance_m, depth_m)
        seen = [label for label, per_m3 in field.items() for _ in range(rng.poisson(per_m3 * FRAME_VOLUME_ML / 1e6))]
        for index, label in enumerate(seen):
            roi_path(tow, moment, index).write_bytes(encode_autodeck(draw_organism(label, rng)))
        written += len(seen)

        temperature_c, salinity = sea.temperature_c(distance_m, depth_m), sea.salinity(distance_m)
        conductivity_s_m = salinity * (0.083 + 0.00265 * temperature_c)  # roughly
        # The last five columns are the optical sensors and the altimeter, which are not simulated.
        values = (conductivity_s_m, temperature_c, depth_m * 1.008, salinity, 0, 0, 0, 0, 0)
        with frame_log_path(hour_folder).open("a", newline="\r\n") as log:
            log.write(f"ctd{clock_ms_of(moment):08}:{','.join(f'{value:f}' for value in values)}\n")
    return written
