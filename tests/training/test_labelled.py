"""The ways in which labelled images come."""

import shutil
import unicodedata

import pytest

from plankwatch.errors import PlankwatchError
from plankwatch.read.labelled import day_in, open_labelled
from rig import put

ROWS = [("path", "label", "date"), ("rois/é 1.tif", "Calanus, adult", "2019-08-11"), ("rois/2.tif", "snow", "")]
EXPECTED = [("é 1.tif", "Calanus, adult", "2019-08-11"), ("2.tif", "snow", "")]


def read(source, said=None, **options):
    with open_labelled(source, print if said is None else said.append, **options) as images:
        assert all(image.path.is_file() for image in images)
        return [(unicodedata.normalize("NFC", image.path.name), image.label, image.day) for image in images]


def table(delimiter, rows=ROWS, end="\n"):
    return "".join(delimiter.join(f'"{c}"' if delimiter in c else c for c in row) + end for row in rows)


@pytest.mark.parametrize(
    "text",
    [
        table(","),
        table("\t"),
        "\ufeff" + table(";", end="\r\n"),
        "sep=;\nSorted in June\n\n" + table(";") + ";;\n\n# the end\n",
        table(",").replace("path,label,date", " File Name , CLASS ,Day").replace("rois/", "rois\\"),
        table("|", [row[::-1] for row in ROWS]),
        unicodedata.normalize("NFD", table(",")),
    ],
)
def test_a_table_is_read_as_people_save_it(tmp_path, text):
    put(tmp_path / "rois" / unicodedata.normalize("NFD", "é 1.tif"))
    put(tmp_path / "rois" / "2.tif")
    assert read(put(tmp_path / "labels.csv", text.encode())) == EXPECTED


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"a.tif,copepod\n", "no header row with these columns: path"),
        (table(",").encode("cp1252"), "not UTF-8"),
        (b"path,label\na.tif,Calanus, adult\n", "line 2: there are 3 cells"),
        (b"path,label,label\n", "two columns named 'label'"),
        (b"path,label\na.tif,\n", "no image with a label"),
    ],
)
def test_a_table_that_cannot_be_read_says_why(tmp_path, data, cause):
    with pytest.raises(PlankwatchError, match=cause):
        read(put(tmp_path / "labels.csv", data))


@pytest.mark.parametrize("day", ["11 Aug 2019", "8/11/2019", "11.08.2019", "43688"])
def test_a_day_in_any_spelling_loses_only_its_time(tmp_path, day):
    put(tmp_path / "a.tif")
    assert read(put(tmp_path / "labels.csv", f"path,label,date\na.tif,x,{day} 6:14 AM".encode()))[0][2] == day


def test_an_ecotaxa_export_gives_its_validated_objects(tmp_path):
    rows = [
        ("object_id", "object_date", "object_annotation_status", "object_annotation_category", "img_file_name"),
        ("[t]",) * 5,
        ("a", "20190811", "validated", "nauplii<Copepoda", "images/1.png"),
        ("a", "20190811", "validated", "nauplii<Copepoda", "images/1_mask.png"),
        ("b", "20190811", "predicted", "detritus", "images/2.png"),
        ("c", "20190812", "validated", "detritus", "images/3.png"),
        ("d", "20190812", "", "", "images/4.png"),
    ]
    put(tmp_path / "export" / "s1" / "ecotaxa_s1.tsv", table("\t", rows).encode("utf-8-sig"))
    for row in rows[2:]:
        put(tmp_path / "export" / "s1" / row[-1])
    archive = shutil.make_archive(tmp_path / "export_7", "zip", tmp_path / "export")
    for source in (tmp_path / "export", tmp_path / archive):
        found = read(source, said := [])
        assert found == [("1.png", "nauplii<Copepoda", "2019-08-11"), ("3.png", "detritus", "2019-08-12")]
        assert "Left out 1 rows of ecotaxa_s1.tsv that are not validated, but 'predicted'." in said


def test_nested_folders_are_days_cruises_or_parts_of_a_class(tmp_path):
    for name in ("2019-08-11/copepod/a.tif", "HE446/snow/small/b.JPG", "HE446/.hidden/c.tif", "HE446/snow/notes.txt"):
        put(tmp_path / name)
    assert read(tmp_path) == [("a.tif", "copepod", "2019-08-11"), ("b.JPG", "HE446", "")]
    assert read(tmp_path, class_level=2) == [("a.tif", "copepod", "2019-08-11"), ("b.JPG", "snow", "")]


@pytest.mark.parametrize(
    ("name", "day"),
    [
        ("vpr5/d222/h03/roi.2019081100.tif", "d222"),
        ("HE446.d54.h07.roi0.2245824300.tif", "d054"),
        ("SPC-0P5X-1526947464531326-002549-019-2004-12-24-216.jpeg", "2018-05-22"),
        ("D20180524T101500_IFCB1_00012.png", "2018-05-24"),
        ("roi.20190811.tif", ""),
        ("roi.2019081100.tif", ""),
    ],
)
def test_the_day_is_found_in_an_instruments_names(name, day):
    assert day_in(name) == day
