"""Capture times, from the tree to the `rois` view."""

import shutil
from datetime import UTC, datetime, timedelta

import pytest

from plankwatch.autodeck.names import clock_ms_of
from plankwatch.errors import PlankwatchError
from rig import MOMENT, put, put_frames, put_roi, wait_until

COPIED = datetime(2024, 2, 2, 17, 45, tzinfo=UTC)


def put_as_autodeck(tow, moment, zone_h=0, day_base=0, written=None):
    local = moment + timedelta(hours=zone_h)
    folder = tow / f"d{local.timetuple().tm_yday - 1 + day_base:03}" / f"h{local.hour:02}"
    return put(folder / f"roi.{clock_ms_of(moment):08}00.tif", written=written or moment)


def captured(ship):
    return [moment.replace(tzinfo=UTC) for (moment,) in ship.rows("SELECT captured_at FROM rois ORDER BY ALL")]


def around(*midnight):
    middle = datetime(*midnight, tzinfo=UTC)
    return [middle + timedelta(minutes=minutes, milliseconds=7) for minutes in (-590, -200, -1, 0, 88, 200, 550)]


NIGHTS = [around(2018, 10, 15), around(2020, 1, 1), around(2021, 1, 1), around(2020, 3, 1)]


@pytest.mark.parametrize("moments", NIGHTS, ids=["midnight", "new year", "new year after a leap year", "leap day"])
@pytest.mark.parametrize("zone_h", [-8, -3.5, 0, 10])
@pytest.mark.parametrize("day_base", [0, 1])
def test_file_times_or_settings_give_the_true_time_in_any_zone(ship, tmp_path, moments, zone_h, day_base):
    for moment in moments:
        put_as_autodeck(ship.tow, moment, zone_h, day_base)
        put_as_autodeck(tmp_path / "copied" / "vpr1", moment, zone_h, day_base, COPIED)
    assert not ship.run_once().alarms
    assert captured(ship) == moments

    ship.db.unlink()
    year = (moments[0] + timedelta(hours=zone_h)).year
    assert not ship.run_once(rois=tmp_path / "copied", year=year, day_base=day_base or None).alarms
    assert captured(ship) == moments


def test_without_file_times_or_a_year_it_stops_and_names_the_setting(ship):
    put_as_autodeck(ship.tow, MOMENT, written=COPIED)
    with pytest.raises(PlankwatchError, match="--year"):
        ship.run_once()
    assert captured(ship) == []


def test_a_copy_made_at_the_same_time_of_day_months_later_is_no_witness(ship):
    put_as_autodeck(ship.tow, MOMENT, written=MOMENT + timedelta(days=200))
    with pytest.raises(PlankwatchError, match="--year"):
        ship.run_once()


def test_a_file_touched_months_later_at_its_own_time_of_day_does_not_outvote_a_true_one(ship):
    moments = [MOMENT, MOMENT + timedelta(seconds=1)]
    put_as_autodeck(ship.tow, moments[0])
    put_as_autodeck(ship.tow, moments[1], written=MOMENT + timedelta(days=200))
    ship.run_once()
    assert captured(ship) == moments


def test_a_corrected_year_moves_the_stored_rois_and_their_windows(ship):
    put_as_autodeck(ship.tow, MOMENT, written=COPIED)
    ship.run_once(year=2022)
    ship.run_once(year=2021)
    assert captured(ship) == [MOMENT]
    assert ship.rows("SELECT window_end::VARCHAR, n FROM shift") == [("2021-06-10 12:31:00", 1)]


def test_a_restart_without_the_setting_keeps_the_date(ship):
    moments = [MOMENT, MOMENT + timedelta(hours=30)]
    put_as_autodeck(ship.tow, moments[0], written=COPIED)
    ship.run_once(year=2021)
    put_as_autodeck(ship.tow, moments[1], written=COPIED)
    ship.run_once()
    assert captured(ship) == moments


def test_copying_a_cruise_without_its_file_times_keeps_the_dates(ship, tmp_path):
    put_as_autodeck(ship.tow, MOMENT, day_base=1)
    ship.run_once()
    shutil.copytree(ship.rois, tmp_path / "ashore", copy_function=shutil.copyfile)
    ship.run_once(rois=tmp_path / "ashore", year=2021)
    assert captured(ship) == [MOMENT]


def test_a_year_that_contradicts_the_file_times_raises_an_alarm(ship):
    put_roi(ship.tow)
    assert "file times say 2021-06-10" in ship.run_once(year=2019).alarms["date"]


def test_a_zone_half_a_day_away_raises_an_alarm_until_it_is_set(ship):
    put_as_autodeck(ship.tow, MOMENT, zone_h=13, written=COPIED)
    assert "folder_utc_offset_h" in ship.run_once(year=2021).alarms["date"]
    assert not ship.run_once(year=2021, folder_utc_offset_h=13).alarms
    assert captured(ship) == [MOMENT]


@pytest.mark.parametrize("zone_h", [-11, 12, 13])
def test_live_file_times_settle_a_zone_half_a_day_away(ship, zone_h):
    moments = around(2021, 6, 10)
    for moment in moments:
        put_as_autodeck(ship.tow, moment, zone_h)
    ship.run_once()
    assert captured(ship) == moments


def test_live_files_that_disagree_with_the_clock_raise_an_alarm_until_they_agree(ship):
    put_roi(ship.tow, datetime.now(UTC))
    with ship.running() as daemon:
        wait_until(lambda: daemon.status().classified == 1)
        assert not daemon.status().alarms
        put_roi(ship.tow, datetime.now(UTC) - timedelta(hours=2))
        assert "instrument's clock" in wait_until(lambda: daemon.status().alarms.get("clock"))
        put_roi(ship.tow, datetime.now(UTC))
        wait_until(lambda: not daemon.status().alarms)


def test_correcting_a_future_year_corrects_the_age_of_the_data(ship):
    put_roi(ship.tow)
    put_frames(ship.tow, [0, 1], lambda _: 10)
    assert ship.run_once(year=2150).data_age_s < 0
    for settings in ({"year": 2021}, {}):
        age_s = ship.run_once(**settings).data_age_s
        assert age_s == pytest.approx((datetime.now(UTC) - MOMENT).total_seconds(), abs=600)


def test_a_folder_that_cannot_be_dated_does_not_stop_a_live_tow(ship):
    put_as_autodeck(ship.rois / "copied", datetime.now(UTC) - timedelta(days=180), written=COPIED)
    with ship.running() as daemon:
        assert "Cannot tell the year" in wait_until(lambda: daemon.status().alarms.get("undated"))
        put_roi(ship.tow, datetime.now(UTC))
        wait_until(lambda: daemon.status().classified == 1)
