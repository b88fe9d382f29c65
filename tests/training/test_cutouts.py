"""Cut-outs from simulated slides."""

import csv
import json
import shutil
import subprocess
import sys
import zlib

import numpy as np
import pytest
import tifffile
from PIL import Image, ImageDraw

from plankwatch.errors import PlankwatchError
from plankwatch_training.slides.cutouts import Cutting, cut_out
from plankwatch_training.slides.outlines import corners_of, fill, refine

BACKGROUND = 200
VALVE = (170, 135, 230, 165)  # an ellipse's box: 61 by 31 px
SHAPES = {
    "Point": [200, 150],
    "Circle": [200, 150, 45],
    "Rectangle": [160, 115, 245, 125, 240, 185, 155, 175],
    "Ellipse": [150, 150, 200, 120, 250, 150, 200, 180],
    "LineString": [172, 150, 228, 150],
    "Polygon": [150, 150, 190, 115, 250, 140, 230, 185, 170, 180, 150, 150],
}
COLUMNS = ["label_name", "user_id", "firstname", "lastname", "filename", "shape_name", "points", "annotation_id"]


def draw_slide(ink=90):
    """A valve with a clear inside, and a speck beside it."""
    picture = Image.new("L", (400, 300), BACKGROUND)
    ImageDraw.Draw(picture).ellipse(VALVE, outline=ink, width=4)
    ImageDraw.Draw(picture).rectangle((236, 171, 239, 174), ink)
    return (np.array(picture) + np.random.default_rng(0).normal(0, 2, (300, 400))).round().astype(np.uint8)


def row(number, label="Nitzschia", user=1, shape="Circle", points=None, slide="slide.tif"):
    return [label, user, "User", f"No{user}", slide, shape, json.dumps(points or SHAPES[shape]), number]


def write_report(folder, rows):
    with (folder / "report.csv").open("w", newline="") as file:
        csv.writer(file).writerows([COLUMNS, *rows])
    return folder / "report.csv"


@pytest.fixture
def cut(tmp_path):
    tifffile.imwrite(tmp_path / "slide.tif", draw_slide(), tile=(64, 64), compression="zlib")

    def cut(rows, **options):
        cut_out(write_report(tmp_path, rows), tmp_path, tmp_path / "out", Cutting(**options), cut.said.append)
        return list(csv.DictReader((tmp_path / "out" / "cutouts.csv").read_text().splitlines()))

    cut.said = []
    return cut


def box_of(found):
    return [int(found[name]) for name in ("left", "top", "width", "height")]


@pytest.mark.parametrize("shape", SHAPES)
def test_every_shape_is_refined_to_the_object_with_a_margin_of_10_px(cut, tmp_path, shape):
    [found] = cut([row(7, shape=shape)])
    left, top, width, height = box_of(found)
    assert 158 <= left <= 160 < 241 <= left + width <= 243
    assert 123 <= top <= 125 < 176 <= top + height <= 178
    plain, masked = (np.array(Image.open(tmp_path / "out" / v / "Nitzschia" / "7.png")) for v in ("plain", "masked"))
    assert (plain == draw_slide()[top : top + height, left : left + width]).all()
    speck, middle = (172 - top, 237 - left), np.s_[140 - top : 160 - top, 185 - left : 215 - left]
    assert plain[speck] < 100
    assert masked[speck] == masked[0, 0] == pytest.approx(BACKGROUND, abs=2)
    assert (masked[middle] == plain[middle]).all()


@pytest.mark.parametrize("order", [(0, 1, 2, 3), (0, 2, 1, 3)])
def test_an_ellipse_may_name_the_ends_of_its_axes_in_any_order(order):
    ends = np.array([(160, 120), (212, 134), (240, 180), (188, 166)], float)[list(order)]
    assert fill(corners_of("ellipse", ends.ravel(), 0), (400, 300)).sum() == pytest.approx(np.pi * 50 * 20, rel=0.05)


def test_masking_fades_from_the_outline(tmp_path):
    pixels = np.full((100, 100), 200, np.uint8)
    pixels[50] = 0
    Image.fromarray(pixels).save(tmp_path / "slide.png")
    report = write_report(tmp_path, [row(1, points=[50, 50, 20], slide="slide.png")])
    cut_out(report, tmp_path, tmp_path / "out", Cutting(refine=False))
    line = np.array(Image.open(tmp_path / "out/masked/Nitzschia/1.png"), int)[30, 30:]
    assert (len(line), line[20], line[27]) == (31, 0, line[30])
    assert 0 < np.diff(line[20:27]).min() < np.diff(line).max() < 60


@pytest.mark.parametrize("ink", [90, 175, 250])
def test_refining_finds_a_dark_faint_or_bright_object_and_nothing_in_plain_water(ink):
    truth = Image.new("1", (400, 300))
    ImageDraw.Draw(truth).ellipse(VALVE, 1)
    rough = fill(corners_of("circle", np.array(SHAPES["Circle"], float), 0), (400, 300))
    found = refine(draw_slide(ink)[..., None], rough)
    assert (found & truth).sum() / (found | truth).sum() > 0.88
    assert refine(draw_slide(BACKGROUND)[..., None], rough) is None


def test_the_named_annotator_settles_conflicts(cut):
    rows = [row(1, "a", 1), row(1, "b", 2), row(1, "a", 3), row(2, "c", 1), row(2, "c", 3), row(3, "a"), row(3, "b", 3)]
    with pytest.raises(PlankwatchError, match="User No1, User No2, User No3"):
        cut(rows, annotator="No4")
    assert [(f["annotation_id"], f["label"]) for f in cut(rows, annotator="user no2")] == [("1", "b"), ("2", "c")]
    assert "3 (a or b)" in cut.said[0]


def test_odd_labels_and_places_are_handled(cut):
    rows = [row(1, "../=a/b", points=[2, 3, 10]), row(2, points=[900, 50, 10]), row(3, points=[0, 0, 1e9])]
    [found] = cut(rows, refine=False)
    assert (found["path"], box_of(found)) == ("plain/_._=a_b/1.png", [0, 0, 23, 24])
    assert ["outside the slide" in cut.said[0], "larger than the limit" in cut.said[1]] == [True, True]


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ([row(1, points=[1, 2])], "line 2: these 2 numbers do not make a Circle"),
        ([row(1, points=[[1, 2, 3]])], "Video reports"),
        ([row(1, slide="gone.tif")], "no files named gone.tif"),
        ([row(1, slide="report.csv")], "double samples"),
        ([row(1, "a/b"), row(2, "A:b")], "share one folder"),
        ([], "no annotations"),
    ],
)
def test_a_mistake_is_named_and_leaves_nothing(cut, tmp_path, rows, cause):
    with pytest.raises(PlankwatchError, match=cause):
        cut(rows)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["report.csv", "slide.tif"]


@pytest.mark.skipif(sys.platform != "linux", reason="It reads the peak memory from /proc.")
def test_a_gigapixel_slide_needs_little_memory(tmp_path):
    tile = np.full((512, 512), BACKGROUND, np.uint8)
    tile[:300, :400] = draw_slide()
    packed, shape = zlib.compress(tile.tobytes()), (512 * 70, 512 * 70)
    tiles = (packed for _ in range(70 * 70))
    tifffile.imwrite(tmp_path / "slide.tif", tiles, shape=shape, dtype="uint8", tile=(512, 512), compression="zlib")
    write_report(tmp_path, [row(i, points=[200 + 512 * i, 150 + 512 * (69 - i), 45]) for i in range(70)])
    shutil.make_archive(tmp_path / "report", "zip", tmp_path, "report.csv")
    code = (
        "import atexit, plankwatch.cli as c; atexit.register(lambda: print(open('/proc/self/status').read())); c.main()"
    )
    command = [sys.executable, "-c", code, "cutouts", "report.zip", ".", "--output", "out"]
    printed = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stdout
    assert "Cut 70 objects" in printed
    assert int(printed.partition("VmHWM:")[2].split()[0]) < 500_000  # kB, of a slide of 1,284,000
