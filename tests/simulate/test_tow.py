import threading
from datetime import UTC

import numpy as np
import pytest

from plankwatch.simulate.sea import Sea
from plankwatch.simulate.tow import (
    FRAME_VOLUME_ML,
    FRAMES_PER_S,
    SPEED_M_S,
    SimulatedTow,
    ship_position,
    vehicle_depth_m,
)
from rig import MOMENT


def test_the_simulated_field_is_recovered_within_its_intervals(ship, tmp_path):
    """Through drawings, the demo model, the frame log and GPS."""
    sea, seconds = Sea(front_m=SPEED_M_S * 200), 420
    SimulatedTow(ship.tow, tmp_path / "gps.log", sea, MOMENT, seed=1).run(seconds, threading.Event())
    ship.run_once(model="demo", year=2021, frame_volume_ml=FRAME_VOLUME_ML, navigation=str(tmp_path / "gps.log"))

    def elapsed_s(moment):
        return (moment.replace(tzinfo=UTC) - MOMENT).total_seconds()

    frames_s = np.arange(seconds * FRAMES_PER_S) / FRAMES_PER_S
    depths_m = np.array([vehicle_depth_m(second) for second in frames_s])
    fields = [sea.per_m3(SPEED_M_S * second, depth_m) for second, depth_m in zip(frames_s, depths_m, strict=True)]
    truth = {label: np.array([field[label] for field in fields]) for label in fields[0]}
    starts_s = [elapsed_s(start) for (start,) in ship.rows("SELECT start_at FROM legs ORDER BY leg")]
    legs = np.searchsorted(starts_s, frames_s, "right")
    assert len(starts_s) == 14

    profile = ship.rows("SELECT label, leg, depth_m, per_m3_low, per_m3_high FROM profile WHERE depth_m > 5")
    covered = [
        low <= truth[label][(legs == leg) & (np.abs(depths_m - middle_m) <= 2.5)].mean() <= high
        for label, leg, middle_m, low, high in profile
    ]
    assert len(covered) == 14 * 8 * 9
    assert np.mean(covered) >= 0.95

    totals = dict(ship.rows("SELECT label, per_m3 FROM concentration()"))
    assert totals == pytest.approx({label: per_m3.mean() for label, per_m3 in truth.items()}, rel=0.2)
    for moment, depth_m, *position in ship.rows("SELECT captured_at, depth_m, latitude, longitude FROM rois"):
        assert depth_m == pytest.approx(vehicle_depth_m(elapsed_s(moment)), abs=0.005)
        assert position == pytest.approx(ship_position(elapsed_s(moment)), abs=1e-4)
