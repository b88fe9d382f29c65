"""Volume, depth, legs, position and concentration, from files to the views."""

import random
from datetime import timedelta
from itertools import pairwise

import pytest
from scipy.stats import chi2

from rig import DIATOM, MOMENT, at, northward, put, put_frames, put_roi, put_track, tenths, undulating

LITRE_A_SECOND = {"frame_volume_ml": 100.0}
MINUTES = (
    "SELECT minute(bin_start), count, round(volume_m3 * 1000, 6) FROM abundance WHERE label = 'copepod' ORDER BY 1"
)
DERIVED = ("FROM slices ORDER BY ALL", "FROM rois ORDER BY ALL", "FROM roi_places ORDER BY ALL")


def level(_):
    return 20.5


def put_rois(ship, seconds, **options):
    for second in seconds:
        put_roi(ship.tow, at(second), **options)


def test_poisson_limits_are_those_of_the_chi_squared_distribution(ship):
    ship.run_once()
    for n, low, high in ship.rows("SELECT range, poisson_low(range), poisson_high(range) FROM range(500)"):
        assert (low, high) == pytest.approx(
            (chi2.ppf(0.025, 2 * n) / 2 if n else 0, chi2.ppf(0.975, 2 * n + 2) / 2), 2e-4
        )


def test_empty_frames_are_volume_a_zero_is_a_row_and_no_data_is_none(ship):
    put_frames(ship.tow, tenths(0, 120) + tenths(180, 210), level)
    put_rois(ship, [1, 2, 3, 190])
    ship.run_once(**LITRE_A_SECOND)
    assert ship.rows(MINUTES) == [(30, 3, 60), (31, 0, 60), (33, 1, 30)]
    found = ship.rows(
        "SELECT per_m3, per_m3_low, per_m3_high FROM abundance WHERE label = 'copepod' ORDER BY bin_start"
    )
    assert found[0] == pytest.approx((50, 10.311, 146.12), 1e-4)
    assert found[1] == pytest.approx((0, 0, 61.48), 1e-4)
    assert ship.rows("SELECT DISTINCT round(depth_m, 3), temperature_c, salinity FROM rois") == [(20.5, 12.5, 33)]
    assert ship.rows("SELECT count(*), any_value(value) FROM readings WHERE channel = 'column_5'") == [(1500, 7)]


def test_without_a_frame_volume_there_are_counts_and_no_concentration_until_it_is_given(ship):
    put_frames(ship.tow, tenths(0, 60), undulating)
    put_rois(ship, [1])
    ship.run_once()
    for view in ("abundance", "profile"):
        assert ship.rows(f"SELECT sum(count), count(volume_m3), count(per_m3_high) FROM {view}") == [(1, 0, 0)]
    ship.run_once(**LITRE_A_SECOND)
    ship.run_once()
    assert ship.rows(MINUTES) == [(30, 1, 60)]


def test_each_tow_keeps_its_own_frame_volume(ship, tmp_path):
    other = tmp_path / "CRUISE2" / "vpr9"
    for index, tow in enumerate((ship.tow, ship.rois / "vpr2", other)):
        put_roi(tow, index=index)
    ship.run_once(frame_volume_ml=80.0, tows={"vpr2": {"frame_volume_ml": 360.0}})
    ship.run_once(rois=other, frame_volume_ml=35.0)
    assert ship.rows("SELECT tow, frame_volume_ml FROM tows ORDER BY 1") == [("vpr1", 80), ("vpr2", 360), ("vpr9", 35)]


def test_an_hour_with_frames_and_no_roi_folder_is_zero(ship):
    put_frames(ship.tow, tenths(0, 60), level)
    ship.run_once(**LITRE_A_SECOND)
    assert ship.rows(MINUTES) == [(30, 0, 60)]
    assert ship.rows("SELECT tow, n, round(volume_m3, 6) FROM tows") == [("vpr1", 0, 0.06)]


def test_legs_and_depth_bins(ship):
    put_frames(ship.tow, tenths(0, 120), undulating)
    put_rois(ship, [6, 7, 53, 66])
    ship.run_once(**LITRE_A_SECOND)
    legs = ship.rows("SELECT leg, direction, epoch(start_at - TIMESTAMP '2021-06-10 12:30') FROM legs ORDER BY leg")
    assert [leg[:2] for leg in legs] == [(1, "down"), (2, "up"), (3, "down"), (4, "up")]
    assert [leg[2] for leg in legs] == pytest.approx([0, 30, 60, 90], abs=1)
    found = ship.rows("SELECT leg, count, per_m3 FROM profile WHERE label = 'copepod' AND depth_m = 12.5 ORDER BY leg")
    assert found == [(leg, n, pytest.approx(200 * n)) for leg, n in ((1, 2), (2, 1), (3, 1), (4, 0))]
    assert ship.rows("SELECT round(sum(volume_m3), 6) FROM profile WHERE label = 'snow'") == [(0.12,)]


def test_deck_surface_and_stopped_time_are_in_neither_counts_nor_volume(ship, tmp_path):
    def depth_m(second):
        return 0 if second < 60 else 1 if second < 120 else 20.5

    put_frames(ship.tow, tenths(0, 420), depth_m)
    put_rois(ship, [30, 90, 150, 330])
    gps = put_track(tmp_path / "gps.log", range(-60, 500), lambda second: northward(min(second, 285)))
    ship.run_once(navigation=gps, **LITRE_A_SECOND)
    assert ship.rows("SELECT excluded FROM rois ORDER BY captured_at") == [
        ("deck",),
        ("surface",),
        (None,),
        ("stopped",),
    ]
    assert ship.rows(MINUTES) == [(32, 1, 60), (33, 0, 60), (34, 0, pytest.approx(54, abs=1))]

    ship.run_once(surface_m=0.0, least_speed_m_s=0.0)
    assert ship.rows("SELECT sum(count), round(sum(volume_m3), 6) FROM abundance WHERE label = 'copepod'") == [
        (4, 0.42)
    ]


def test_a_vertical_cast_from_a_ship_on_station_counts(ship, tmp_path):
    put_frames(ship.tow, tenths(0, 60), lambda second: 5 + 0.7 * second)
    ship.run_once(navigation=put_track(tmp_path / "gps.log", range(-60, 120), lambda _: (54, 7)), **LITRE_A_SECOND)
    assert ship.rows(MINUTES) == [(30, 0, 60)]


def test_rois_beyond_the_frame_log_are_not_set_against_its_volume(ship):
    put_frames(ship.tow, tenths(0, 10), level)
    put_rois(ship, [5, 20, 30, 70])
    ship.run_once(**LITRE_A_SECOND)
    assert ship.rows(MINUTES) == [(30, 1, 10)]
    assert ship.rows("SELECT count(*) FROM rois WHERE excluded = 'no frames'") == [(3,)]


def test_a_cabled_vpr_gets_depth_from_a_log_and_an_estimated_volume_while_the_camera_runs(ship, tmp_path):
    put_rois(ship, [*range(0, 121, 4), *range(600, 631, 10), 900])
    log = tmp_path / "triaxus.csv"
    log.write_text("time,depth,O2\n" + "".join(f"{at(s).isoformat()},{undulating(s)},8\n" for s in range(1000)))
    ship.run_once(sensors=str(log), **LITRE_A_SECOND)
    assert ship.rows("SELECT sum(count), count(per_m3) FROM profile") == [(36, 0)]

    ship.run_once(frame_rate_hz=10.0)
    assert ship.rows(MINUTES) == [(30, 15, 60), (31, 15, 60), (32, 1, 0.1), (40, 4, 30.1)]
    assert ship.rows("SELECT DISTINCT volume_estimated FROM abundance") == [(True,)]
    depths = [depth for (depth,) in ship.rows("SELECT depth_m FROM rois ORDER BY captured_at LIMIT 10")]
    assert depths == pytest.approx([undulating(second) for second in range(0, 40, 4)])


def test_a_hole_in_the_frame_log_is_not_filled_from_the_frame_rate(ship):
    put_frames(ship.tow, tenths(0, 15) + tenths(45, 60), level)
    put_rois(ship, [14, 46])
    ship.run_once(frame_rate_hz=25.0, **LITRE_A_SECOND)
    assert ship.rows(MINUTES) == [(30, 2, 30)]


def test_positions_are_the_ships_until_a_layback_is_set(ship, tmp_path):
    def turning_east(second):
        return northward(min(second, 100))[0], 7 + max(0, second - 100) * 4 / 65_353

    put_frames(ship.tow, tenths(0, 200), level)
    put_rois(ship, [10.5, 120.5, 190.5])
    positions = "SELECT latitude, longitude FROM rois ORDER BY captured_at"
    for layback_m, whose in ((0.0, "ship"), (200.0, "vehicle")):
        ship.run_once(navigation=put_track(tmp_path / "gps.log", range(201), turning_east), layback_m=layback_m)
        expected = [turning_east(second - layback_m / 4) for second in (10.5, 120.5, 190.5)]
        assert ship.rows(positions) == [pytest.approx(position, abs=2e-5) for position in expected]
        assert ship.rows("SELECT position_of FROM tows") == [(whose,)]


def test_a_track_crosses_the_date_line_the_short_way_and_not_a_long_gap(ship, tmp_path):
    put_frames(ship.tow, tenths(0, 60) + tenths(300, 301), level)
    put_rois(ship, [15.5, 45.5, 300.5])
    fixes = ((0, 179.999), (60, -179.999), (600, -179.98))
    (log := tmp_path / "gps.csv").write_text("time,lat,lon\n" + "".join(f"{at(s)},10,{lon}\n" for s, lon in fixes))
    ship.run_once(navigation=str(log))
    found = ship.rows("SELECT round(longitude, 5) FROM rois ORDER BY captured_at")
    assert found == [(179.99952,), (-179.99948,), (None,)]
    [(longitude, distance_km)] = ship.rows("SELECT DISTINCT longitude, distance_km FROM transect")
    assert (abs(longitude), distance_km) == pytest.approx((180, 0.5), abs=1e-4)


def test_distance_bins_ignore_a_wild_fix(ship, tmp_path):
    put_frames(ship.tow, tenths(0, 600), level)
    put_rois(ship, [10, 20, 300])
    gps = put_track(tmp_path / "gps.log", range(601), lambda second: (4, 7) if second == 100 else northward(second))
    ship.run_once(navigation=gps, **LITRE_A_SECOND)
    found = ship.rows("SELECT distance_km, count, volume_m3 FROM transect WHERE label = 'copepod' ORDER BY 1")
    assert found == [pytest.approx(row, abs=0.0011) for row in ((0.5, 2, 0.25), (1.5, 1, 0.25), (2.5, 0, 0.1))]


def test_a_uniform_layer_gives_a_flat_track_although_the_vehicle_undulates_unevenly(ship):
    turns = [(0, 4), (40, 44), (120, 4), (140, 44), (150, 34), (200, 32), (228, 4), (268, 44), (292, 20)]

    def depth_m(second):
        (t0, d0), (t1, d1) = next(pair for pair in pairwise(turns) if pair[1][0] > second)
        return 0.01 + d0 + (d1 - d0) * (second - t0) / (t1 - t0)

    frames = tenths(0, 292)
    put_frames(ship.tow, frames, depth_m)
    put_rois(ship, [second for second in frames if 10 <= depth_m(second) < 20])  # 10,000 per m³ in a third of the range
    ship.run_once(**LITRE_A_SECOND)
    legs = ship.rows("SELECT per_m3, count / volume_m3 FROM leg_means(8, 38) WHERE label = 'copepod' ORDER BY leg")
    assert [mean for mean, _ in legs] == [*[pytest.approx(10_000 / 3)] * 5, None]
    assert min(pooled for _, pooled in legs[:5]) < 1500  # Dividing a leg's count by its volume would not be flat.


def test_the_order_in_which_rois_frames_and_fixes_arrive_makes_no_difference(ship, tmp_path, monkeypatch):
    def add_rois(start_s):
        put_rois(ship, range(start_s, start_s + 400, 7), colour=DIATOM)

    def add_frames(start_s):
        if start_s != 1200:  # Here the volume is estimated.
            put_frames(ship.tow, tenths(start_s, start_s + 400)[::5], lambda second: undulating(second / 3))

    def add_fixes(start_s):
        put_track(tmp_path / f"gps{start_s}.log", range(start_s, start_s + 400), northward)

    steps = [(add, start_s) for add in (add_rois, add_frames, add_fixes) for start_s in range(0, 2400, 400)]
    random.Random(0).shuffle(steps)
    settings = {"navigation": str(tmp_path / "gps*.log"), "layback_m": 300.0, "frame_rate_hz": 2.0} | LITRE_A_SECOND
    for add, start_s in steps:
        add(start_s)
        ship.run_once(**settings)
    piecemeal = [ship.rows(sql) for sql in DERIVED]
    ship.db.unlink()
    monkeypatch.setattr("plankwatch.store.observations.PERIOD_MS", 500_000)  # Nor do the seams between periods.
    ship.run_once(**settings)
    for sql, rows in zip(DERIVED, piecemeal, strict=True):
        for row, expected in zip(rows, ship.rows(sql), strict=True):
            # Times along the track are rounded to a millisecond, which is 4 mm.
            assert list(row) == [
                pytest.approx(v, abs=0.01 if v > 100 else 1e-6) if isinstance(v, float) else v for v in expected
            ]


def test_a_corrected_year_moves_the_frames_with_the_rois(ship):
    log = put_frames(ship.tow, tenths(0, 60), level)
    for path in (log, put_roi(ship.tow)):
        put(path, path.read_bytes(), MOMENT + timedelta(days=300, hours=5))
    ship.run_once(year=2022, **LITRE_A_SECOND)
    ship.run_once(year=2021)
    assert ship.rows("SELECT bin_start::VARCHAR, count FROM abundance WHERE label = 'copepod'") == [
        ("2021-06-10 12:30:00", 1)
    ]
