"""Tows a simulated VPR through the made-up sea, and writes what Autodeck and the ship's GPS would."""

import math
import threading
import time
from collections import defaultdict
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

import gsw
import numpy as np
import pynmea2

from plankwatch.autodeck.frames import frame_line
from plankwatch.autodeck.names import clock_ms_of, frame_log_path, roi_path
from plankwatch.autodeck.tiff import encode_autodeck
from plankwatch.simulate.organisms import draw_organism
from plankwatch.simulate.sea import Sea

FRAME_VOLUME_ML = 35.0
FRAMES_PER_S = 25
SPEED_M_S = 4.0
_LATITUDE, _LONGITUDE = 55.2, 4.5
_TURNING_RADIUS_M = 2500.0
_M_PER_DEGREE = 111_195.0
_DRAWINGS_KEPT = 150  # for each class. Drawing takes longer than classifying.


def vehicle_depth_m(elapsed_s: float) -> float:
    """From 5 to 43 m and back in a minute."""
    return 24 - 19 * math.cos(2 * math.pi * elapsed_s / 60)


def ship_position(elapsed_s: float) -> tuple[float, float]:
    """Westward, in a slow turn to starboard."""
    angle = SPEED_M_S * elapsed_s / _TURNING_RADIUS_M
    north_m, west_m = _TURNING_RADIUS_M * (1 - math.cos(angle)), _TURNING_RADIUS_M * math.sin(angle)
    return _LATITUDE + north_m / _M_PER_DEGREE, _LONGITUDE - west_m / _M_PER_DEGREE / math.cos(math.radians(_LATITUDE))


@dataclass
class SimulatedTow:
    """Frames that lie in the past are written at once, and the others when their time comes."""

    folder: Path
    gps_log: Path
    sea: Sea
    began_at: datetime
    seed: int = 0

    def __post_init__(self) -> None:
        self._rng = np.random.default_rng(self.seed)
        self._drawings: dict[str, list[bytes]] = defaultdict(list)
        self._frames = 0

    def run(self, seconds: float, stop: threading.Event) -> int:
        """Go on until `seconds` after the tow began. Returns the number of ROIs written meanwhile."""
        rng, drawings = self._rng, self._drawings
        began = time.monotonic() - (datetime.now(UTC) - self.began_at).total_seconds()
        written = 0
        for frame in range(self._frames, round(seconds * FRAMES_PER_S)):
            elapsed_s = frame / FRAMES_PER_S
            if stop.wait(max(0, began + elapsed_s - time.monotonic())):
                break
            moment = self.began_at + timedelta(seconds=elapsed_s)
            hour_folder = roi_path(self.folder, moment, 0).parent
            hour_folder.mkdir(parents=True, exist_ok=True)
            field = self.sea.per_m3(SPEED_M_S * elapsed_s, vehicle_depth_m(elapsed_s))
            seen = np.repeat(list(field), rng.poisson(np.array(list(field.values())) * FRAME_VOLUME_ML / 1e6))
            for index, label in enumerate(seen.tolist()):
                kept = drawings[label]
                if is_new := len(kept) < _DRAWINGS_KEPT:
                    kept.append(encode_autodeck(draw_organism(label, rng)))
                roi_path(self.folder, moment, index).write_bytes(kept[-1 if is_new else rng.integers(len(kept))])
            written, self._frames = written + len(seen), frame + 1
            _append(frame_log_path(hour_folder), frame_line(clock_ms_of(moment), self._sensors(elapsed_s)))
            if not frame or moment.microsecond < 1e6 / FRAMES_PER_S:
                _append(self.gps_log, rmc_sentence(moment, *ship_position(elapsed_s)))
        return written

    def _sensors(self, elapsed_s: float) -> list[float]:
        distance_m, depth_m = SPEED_M_S * elapsed_s, vehicle_depth_m(elapsed_s)
        temperature_c, salinity = self.sea.temperature_c(distance_m, depth_m), self.sea.salinity(distance_m)
        pressure_dbar = gsw.p_from_z(-depth_m, _LATITUDE)
        return [gsw.C_from_SP(salinity, temperature_c, pressure_dbar) / 10, temperature_c, pressure_dbar, salinity]


def rmc_sentence(moment: datetime, latitude: float, longitude: float) -> str:
    north, east = (divmod(round(degrees * 60, 5), 60) for degrees in (latitude, longitude))
    position = (f"{north[0]:02.0f}{north[1]:08.5f}", "N", f"{east[0]:03.0f}{east[1]:08.5f}", "E")
    fields = (f"{moment:%H%M%S.%f}"[:10], "A", *position, "", "", f"{moment:%d%m%y}", "", "")
    return f"{pynmea2.RMC('GP', 'RMC', fields)}\r\n"


def _append(path: Path, line: str) -> None:
    with path.open("ab") as file:
        file.write(line.encode())
