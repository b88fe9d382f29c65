import math

import numpy as np
import pytest
from PIL import Image, ImageDraw

from plankwatch.autodeck.names import roi_path
from plankwatch.autodeck.tiff import encode_autodeck
from plankwatch.science.size import measure_sizes, sample_grid
from rig import MOMENT, put


def ellipse(size, length, width, angle=0, background=0, body=200):
    picture = Image.new("L", size, background)
    x, y = size[0] / 2, size[1] / 2
    ImageDraw.Draw(picture).ellipse((x - length / 2, y - width / 2, x + length / 2 - 1, y + width / 2 - 1), body)
    noise = np.random.default_rng(0).normal(0, 3, size[::-1])
    return Image.fromarray(
        (np.asarray(picture.rotate(angle, fillcolor=background)) + noise).clip(0, 255).astype(np.uint8)
    ).convert("RGB")


@pytest.mark.parametrize(
    ("background", "body"), [(0, 200), (30, 90), (230, 60)], ids=["dark field", "dim", "bright field"]
)
@pytest.mark.parametrize(
    ("size", "length", "width", "angle"), [((40, 40), 24, 16, 0), ((300, 200), 200, 40, 30), ((900, 900), 800, 60, 70)]
)
def test_an_ellipse_has_its_length_and_area(size, length, width, angle, background, body):
    picture = ellipse(size, length, width, angle, background, body)
    [found] = measure_sizes([sample_grid(picture)], np.array([size]))
    assert found == pytest.approx([length, math.pi * length * width / 4], rel=0.06)


def test_an_empty_picture_has_no_size():
    assert measure_sizes([sample_grid(Image.new("RGB", (9, 9)))], np.array([[9, 9]])).tolist() == [[0, 0]]


def test_sizes_are_in_millimetres_once_the_field_of_view_is_set(ship):
    put(roi_path(ship.tow, MOMENT, 0), encode_autodeck(ellipse((200, 100), 128, 32)), MOMENT)
    sizes = "SELECT length_px, length_mm, area_mm2, diameter_mm FROM rois"
    ship.run_once()
    assert ship.rows(sizes) == [(pytest.approx(128, rel=0.03), None, None, None)]
    ship.run_once(field_of_view_mm=24)
    assert ship.rows(sizes) == [pytest.approx((128, 3, math.pi * 3 * 0.75 / 4, 1.5), rel=0.03)]
    [(low, high, count)] = ship.rows("SELECT from_mm, to_mm, count FROM sizes")
    assert (low <= ship.rows(sizes)[0][3] < high, high / low, count) == (True, pytest.approx(2**0.5), 1)
