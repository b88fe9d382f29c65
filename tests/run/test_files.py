"""Which files are classified, and that each is recorded once."""

import io
import os
import shutil
from datetime import timedelta

import pytest

from plankwatch.errors import PlankwatchError
from rig import DIATOM, MOMENT, SNOW, picture, put, put_roi, tiff

NAMES = "SELECT parse_filename(path) FROM {} ORDER BY ALL"


def encoded(form, colour=DIATOM):
    picture(colour).save(buffer := io.BytesIO(), form)
    return buffer.getvalue()


@pytest.mark.parametrize("count", [0, 1, 2, 70])
def test_each_roi_gets_one_row_however_often_the_daemon_runs(ship, count):
    paths = [put_roi(ship.tow, index=index) for index in range(count)]
    assert ship.run_once().classified == count
    assert ship.run_once().classified == count
    assert ship.rows("SELECT path FROM rois ORDER BY ALL") == [(str(path),) for path in paths]
    assert ship.rows("SELECT coalesce(sum(count), 0) FROM community") == [(count,)]


@pytest.mark.parametrize("levels_up", [-2, -1, 0, 1, 2, 3])
def test_any_level_of_the_tree_may_be_named(ship, levels_up):
    put_roi(ship.tow)
    ship.run_once(rois=[ship.hour, *ship.hour.parents][levels_up + 2])
    assert ship.rows("SELECT tow, label FROM rois") == [("vpr1", "copepod")]


def test_every_form_of_name_gives_its_time(ship):
    times = {
        "roi.4500000000.tif": "12:30:00",
        "roi0.4500100000.tif": "12:30:01",
        "roi3.4500100000.tif": "12:30:01",
        "ROI.4500200007.TIF": "12:30:02",
        "roi.4500300000.tiff": "12:30:03",
        "d160h12roi.4500450000.tif": "12:30:04.5",
    }
    for name in times:
        put(ship.hour / name)
    put(ship.hour / "roi.4500500000.png", encoded("PNG"))
    put(ship.hour / "roi.4500600000.jpg", encoded("JPEG"))
    put(ship.tow / "d160" / "h01" / "roi.529537400.tif")
    times |= {"roi.4500500000.png": "12:30:05", "roi.4500600000.jpg": "12:30:06", "roi.529537400.tif": "01:28:15.374"}
    ship.run_once(year=2021)
    found = ship.rows("SELECT parse_filename(path), captured_at::VARCHAR FROM rois")
    assert dict(found) == {name: f"2021-06-10 {time}" for name, time in times.items()}


@pytest.mark.parametrize("has_rois_folder", [True, False])
def test_training_copies_autoid_and_strays_are_left_alone(ship, has_rois_folder):
    cruise = ship.rois.parent if has_rois_folder else ship.rois
    put_roi(ship.tow)
    for folder in ("trrois", "autoid", "TRROIS"):
        put_roi(cruise / folder / "vpr1")
    for stray in ("Thumbs.db", "desktop.ini", "._roi.4500000000.tif", "roi.4500000001.tif.part", "overview.png"):
        put(ship.hour / stray)
    put(ship.hour.parent / "h12ctd.dat", b"ctd45000000:1,2,3\n")
    status = ship.run_once(rois=cruise)
    assert (status.classified, status.rejected, status.ignored) == (1, 0, 5)


def test_naming_trrois_is_refused(ship):
    put_roi(ship.rois.parent / "trrois" / "vpr1")
    with pytest.raises(PlankwatchError, match="holds no tow data"):
        ship.run_once(rois=ship.rois.parent / "trrois")


def test_broken_files_are_rejected_with_their_reasons_and_cost_no_other(ship):
    good = [put_roi(ship.tow, index=index).name for index in (0, 9)]
    put(ship.hour / "roi.4500000001.tif", b"")
    put(ship.hour / "roi.4500000002.tif", tiff()[:900])
    put(ship.hour / "roi.4500000003.tif", b"not an image")
    os.mkfifo(ship.hour / "roi.4500000004.tif")
    (ship.hour / "roi.4500000005.tif").mkdir()
    put(ship.hour / "roi.9999999900.tif")
    for _ in range(2):
        status = ship.run_once(year=2021)
        assert (status.classified, status.rejected) == (2, 6)
    assert ship.rows(NAMES.format("rois")) == [(name,) for name in good]
    reasons = [reason for (reason,) in ship.rows("SELECT reason FROM rejects ORDER BY path")]
    expected = ["empty", "cut short", "not a TIFF", "not a regular file", "not a regular file", "no capture time"]
    assert all(part in reason for part, reason in zip(expected, reasons, strict=True)), reasons


def test_a_mended_file_moves_from_rejects_to_rois_and_back(ship):
    put_roi(ship.tow, index=1)
    for data, expected in ((b"", (1, 1)), (tiff(), (2, 0)), (b"junk", (1, 1))):
        put(ship.hour / "roi.4500000000.tif", data, MOMENT)
        status = ship.run_once()
        assert (status.classified, status.rejected) == expected
        assert ship.rows("SELECT (SELECT count(*) FROM rois), (SELECT count(*) FROM rejects)") == [expected]


def test_a_rewritten_file_is_classified_again_in_place(ship):
    path = put_roi(ship.tow)
    ship.run_once()
    put(path, tiff(SNOW))
    assert ship.run_once().classified == 1
    assert ship.rows("SELECT label, count FROM community WHERE count > 0") == [("snow", 1)]


def test_a_png_conversion_beside_its_tiff_is_not_counted_twice(ship):
    path = put_roi(ship.tow)
    put(path.with_suffix(".png"), encoded("PNG"))
    for _ in range(2):
        ship.run_once()
        assert ship.rows(NAMES.format("rois")) == [(path.name,)]
        assert ship.rows("SELECT reason FROM rejects") == [(f"another copy of {path.name}",)]


def test_a_name_recurs_in_other_days_tows_and_cruises(ship, tmp_path):
    for tow in (ship.tow, ship.rois / "vpr2", tmp_path / "CRUISE2" / "rois" / "vpr1"):
        put_roi(tow)
        put_roi(tow, MOMENT + timedelta(days=1))
    ship.run_once(rois=tmp_path)
    found = ship.rows("SELECT tow, n FROM tows ORDER BY source")
    assert [n for _, n in found] == [2, 2, 2]
    assert len({tow for tow, _ in found}) == 3


@pytest.mark.parametrize("relocate", [shutil.move, shutil.copytree])
def test_a_cruise_under_another_mount_point_is_not_counted_again(ship, tmp_path, relocate):
    put_roi(ship.tow)
    ship.run_once()
    relocate(ship.rois, elsewhere := tmp_path / "mnt")
    put_roi(elsewhere / "vpr1", index=1)
    assert ship.run_once(rois=elsewhere).classified == 2
    assert ship.rows("SELECT tow, n, source FROM tows") == [("vpr1", 2, str(elsewhere / "vpr1"))]


def test_a_new_cruise_under_the_same_mount_point_keeps_its_own_tows(ship, tmp_path):
    put_roi(ship.tow)
    ship.run_once()
    put_roi(tmp_path / "CRUISE2" / "rois" / "vpr1", MOMENT + timedelta(seconds=5))
    ship.run_once(rois=tmp_path / "CRUISE2")
    assert ship.rows("SELECT tow, n FROM tows ORDER BY ALL") == [("CRUISE2/vpr1", 1), ("vpr1", 1)]


def test_odd_folder_names_stay_text(ship):
    put_roi(ship.rois / os.fsdecode(b"K\xf6ln"))
    ship.run_once()
    put_roi(ship.rois / "Tow'); DROP TABLE results; -- é")
    for _ in range(2):
        ship.run_once()
        assert ship.rows("SELECT tow FROM rois ORDER BY ALL") == [("K\\xf6ln",), ("Tow'); DROP TABLE results; -- é",)]


def test_sources_are_never_changed(ship):
    put_roi(ship.tow)
    put(ship.hour / "roi.4500000001.tif", b"broken")

    def snapshot():
        return {path: (path.stat().st_mtime_ns, path.stat().st_size) for path in ship.rois.rglob("*")}

    before = snapshot()
    ship.run_once()
    assert snapshot() == before


def test_files_deleted_to_make_room_keep_their_results(ship):
    paths = [put_roi(ship.tow, MOMENT + timedelta(seconds=second)) for second in range(60)]
    ship.run_once()
    for doomed in (paths[10:15], paths[:10] + paths[15:40], paths[40:]):
        for path in doomed:
            path.unlink()
        assert ship.run_once().classified == 60
    for second in (0.5, 58.5):  # Late files at both ends are not a second extraction.
        os.utime(put_roi(ship.tow, MOMENT + timedelta(seconds=second)))
    status = ship.run_once()
    assert (status.classified, status.rejected) == (62, 0)


def test_a_second_extraction_takes_the_place_of_the_first(ship):
    moments = [MOMENT + timedelta(seconds=second) for second in range(20)]
    for moment in moments:
        put_roi(ship.tow, moment)
    ship.run_once()
    shutil.rmtree(ship.tow)
    for moment in moments[2:-2]:
        os.utime(put_roi(ship.tow, moment, DIATOM, index=1))
    for _ in range(2):
        ship.run_once()
        assert ship.rows("SELECT label, count FROM community WHERE count > 0") == [("diatom", 16)]
        assert ship.rows("SELECT (SELECT count(*) FROM rejects), (SELECT count(*) FROM earlier_rois)") == [(20, 20)]


def test_links_are_followed_only_within_the_tree(ship, tmp_path):
    put_roi(ship.tow).with_name("roi.4500000001.tif").symlink_to(put(ship.rois / "kept.tif", tiff(SNOW)))
    (ship.hour / "roi.4500000002.tif").symlink_to(put(tmp_path / "private.tif"))
    (ship.hour.parent / "h12ctd.dat").symlink_to(put(tmp_path / "private.txt", b"secret\n"))
    (ship.hour.parent / "h11ctd.dat").symlink_to("nowhere")
    status = ship.run_once(year=2021)
    assert (status.classified, status.rejected) == (2, 1)
    assert "out of the watched folder" in str(status.alarms)
    assert "secret" not in str(status.alarms) + str(ship.rows("FROM logs"))
