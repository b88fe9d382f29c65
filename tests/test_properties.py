"""Seeded property tests of names, times and bins."""

from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from plankwatch.autodeck import clock
from plankwatch.autodeck.names import DAY_MS, RoiName, clock_ms_of, is_meant_as_roi, parse_roi_name, roi_path
from plankwatch.classify.classes import Labels, ModelClass
from plankwatch.config import ShiftSettings
from plankwatch.science.series import series_of
from plankwatch.science.shift import ThresholdLaw
from plankwatch.science.slices import CHANNELS, Observations, TowSettings, cut_slices
from plankwatch.sensors import cells
from plankwatch.store.records import Counts
from plankwatch.store.tally import Tally

new_years = st.integers(1990, 2100).map(lambda year: round(datetime(year, 1, 1, tzinfo=UTC).timestamp() * 1000))
instants_ms = st.builds(int.__add__, new_years, st.integers(-2 * DAY_MS, 2 * DAY_MS) | st.integers(0, 366 * DAY_MS))
zones_h = st.integers(-20, 20).map(lambda halves: halves / 2)


@given(instants_ms, st.integers(0, 99), st.sampled_from(["", "0", "3"]), st.booleans(), st.booleans())
def test_a_name_gives_back_its_time_however_it_is_spelt(at_ms, index, thread, unpadded, upper):
    _, digits, suffix = roi_path(Path(), clock.to_datetime(at_ms), index).name.split(".")
    name = f"roi{thread}.{int(digits) if unpadded else digits}.{suffix}"
    name = name.upper() if upper else name
    assert is_meant_as_roi(name)
    assert parse_roi_name(name) == RoiName(at_ms % DAY_MS, index, thread)


@given(instants_ms, zones_h, st.integers(0, 1), st.integers(-300_000, 300_000))
def test_a_folder_and_a_name_give_the_true_instant(at_ms, zone_h, day_base, file_lag_ms):
    local = clock.to_datetime(at_ms) + timedelta(hours=zone_h)
    day, clock_ms = local.timetuple().tm_yday - 1 + day_base, clock_ms_of(clock.to_datetime(at_ms))
    witnessed_ms = clock.witnessed_instant_ms(day, local.hour, [(clock_ms, at_ms + file_lag_ms)])
    for dating in (clock.Dating(local.year, day_base, 0), clock.dating_that_fits(day, local.hour, witnessed_ms)):
        assert clock.nearest_instant_ms(clock_ms, clock.folder_middle_ms(day, local.hour, dating)) == at_ms


@given(st.integers(0, 365), st.sets(st.integers(1, 150)))
def test_a_cruise_begins_on_its_first_day_also_across_new_year(first, later):
    assert clock.first_day({(first + days) % 366 for days in (0, *later)}) == first


@given(instants_ms, zones_h)
def test_a_written_time_reads_back(at_ms, zone_h):
    local = clock.to_datetime(at_ms) + timedelta(hours=zone_h)
    assert cells.instant_ms(clock.to_text(at_ms), utc_offset_h=zone_h) == at_ms
    assert cells.instant_ms(f"{local:%d.%m.%Y %H:%M:%S,%f}", utc_offset_h=zone_h) == at_ms


@given(st.dictionaries(st.integers(0, 20_000), st.floats(0, 200), min_size=2), st.data())
def test_every_frame_is_in_one_slice_and_every_roi_in_that_of_its_frame(depth_at, data):
    frame_ms = np.array(sorted(depth_at))
    depth_m = np.array([depth_at[ms] for ms in frame_ms])
    roi_ms = np.array(sorted(data.draw(st.sets(st.sampled_from(frame_ms.tolist()), min_size=1))))
    channels = dict.fromkeys(CHANNELS, series_of(frame_ms[:0], depth_m[:0])) | {"depth_m": series_of(frame_ms, depth_m)}
    seen = Observations(frame_ms, roi_ms, channels, series_of(frame_ms[:0], np.empty((0, 3))))
    slices, places = cut_slices(seen, TowSettings())
    assert slices.frames.sum() == len(frame_ms)
    assert np.array_equal(places.slice_ms // 1000, roi_ms // 1000)
    assert np.allclose(places.depth_m, [depth_at[ms] for ms in roi_ms])
    assert np.all(np.abs(slices.depth_m[np.searchsorted(slices.start_ms, places.slice_ms)] - places.depth_m) <= 1)


rois = st.lists(st.tuples(st.integers(0, 100_000), st.integers(0, 1), st.integers(0, 1)), min_size=1)


@given(rois, st.integers(1, 20), st.integers(1, 5), st.integers(1, 7))
def test_shift_windows_hold_their_rois_in_any_order_and_batching(rois, step_s, steps, batch):
    labels = Labels([ModelClass(name=n, label=n, living=True, filter=0, training_count=1) for n in "ab"])
    tally = Tally(1, labels, ThresholdLaw(a=1, b=1), ShiftSettings(window_s=step_s * steps, step_s=step_s))
    windows = {}
    for start in range(0, len(rois), batch):
        columns = np.array(rois[start : start + batch]).T
        tally.add(Counts(np.ones_like(columns[0]), *columns, np.ones_like(columns[0])))
        windows |= tally.take_update(complete=False).windows
    ends_ms = {(at_ms // (step_s * 1000) + 1) * step_s * 1000 for at_ms, _, _ in rois}
    expected = {end: sum(end - step_s * steps * 1000 <= at_ms < end for at_ms, _, _ in rois) for end in ends_ms}
    assert {end_ms: shift.n for end_ms, shift in windows.items()} == expected
