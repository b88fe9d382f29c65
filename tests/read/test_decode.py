import io
import struct

import numpy as np
import pytest
import tifffile
from PIL import Image

from plankwatch.autodeck.tiff import decode_autodeck, encode_autodeck
from plankwatch.errors import UnusableImageError
from plankwatch.read.decode import MAX_BYTES, decode, open_picture
from plankwatch.read.folders import list_images

COLOUR = np.random.default_rng(0).integers(0, 256, (11, 17, 3), np.uint8)
GREY = COLOUR[..., 0]
GREY_AS_COLOUR = np.dstack([GREY] * 3)


def ten_bits(pixels):
    """As the camera gives them: at the top of a 16-bit word."""
    return pixels.astype(np.uint16) << 8 | 0b1100_0000


def as_tiff(pixels, **options):
    tifffile.imwrite(buffer := io.BytesIO(), pixels, **options)
    return buffer.getvalue()


def by_pillow(pixels, form, **options):
    Image.fromarray(pixels).save(buffer := io.BytesIO(), form, **options)
    return buffer.getvalue()


PLANES = {"photometric": "rgb", "planarconfig": "separate"}
SAVED = {
    "Autodeck": (encode_autodeck(Image.fromarray(COLOUR)), COLOUR),
    "16-bit colour": (as_tiff(ten_bits(COLOUR)), COLOUR),
    "16-bit big-endian": (as_tiff(ten_bits(COLOUR), byteorder=">"), COLOUR),
    "16-bit LZW": (as_tiff(ten_bits(COLOUR), compression="lzw", predictor=True), COLOUR),
    "16-bit deflate": (as_tiff(ten_bits(COLOUR), compression="zlib"), COLOUR),
    "16-bit strips": (as_tiff(ten_bits(COLOUR), rowsperstrip=2), COLOUR),
    "16-bit tiles": (as_tiff(ten_bits(COLOUR), tile=(16, 16)), COLOUR),
    "16-bit planes, LZW": (as_tiff(ten_bits(COLOUR).transpose(2, 0, 1), compression="lzw", **PLANES), COLOUR),
    "BigTIFF": (as_tiff(ten_bits(COLOUR), bigtiff=True), COLOUR),
    "16-bit grey": (as_tiff(ten_bits(GREY)), GREY_AS_COLOUR),
    "16-bit grey, big-endian": (as_tiff(ten_bits(GREY), byteorder=">"), GREY_AS_COLOUR),
    "16-bit grey, big-endian LZW": (as_tiff(ten_bits(GREY), byteorder=">", compression="lzw"), GREY_AS_COLOUR),
    "16-bit grey, white is zero": (as_tiff(~ten_bits(GREY), photometric="miniswhite"), GREY_AS_COLOUR),
    "8-bit colour": (as_tiff(COLOUR), COLOUR),
    "8-bit planes": (as_tiff(COLOUR.transpose(2, 0, 1), **PLANES), COLOUR),
    "8-bit PackBits": (as_tiff(COLOUR, compression="packbits"), COLOUR),
    "8-bit grey": (as_tiff(GREY), GREY_AS_COLOUR),
    "8-bit grey, white is zero": (as_tiff(~GREY, photometric="miniswhite"), GREY_AS_COLOUR),
    "PNG": (by_pillow(COLOUR, "PNG"), COLOUR),
    "PNG with alpha": (by_pillow(np.dstack([COLOUR, np.full_like(GREY, 255)]), "PNG"), COLOUR),
    "16-bit grey PNG": (by_pillow(ten_bits(GREY), "PNG"), GREY_AS_COLOUR),
    "BMP": (by_pillow(COLOUR, "BMP"), COLOUR),
}


@pytest.mark.parametrize("form", SAVED)
def test_the_way_a_picture_is_saved_does_not_change_it(form):
    data, expected = SAVED[form]
    np.testing.assert_array_equal(decode(data).picture, expected)


@pytest.mark.parametrize("form", ["Autodeck", "16-bit colour", "16-bit LZW", "8-bit grey", "PNG"])
def test_a_file_cut_at_any_length_is_refused_or_right(form):
    data, expected = SAVED[form]
    for length in range(len(data)):
        try:
            picture = decode(data[:length]).picture
        except UnusableImageError:
            continue
        np.testing.assert_array_equal(picture, expected, f"cut at {length}")


def test_our_autodeck_files_are_tiffs_to_an_independent_reader():
    np.testing.assert_array_equal(tifffile.imread(io.BytesIO(SAVED["Autodeck"][0])), COLOUR.astype(np.uint16) << 8)


def test_only_a_tiff_with_its_directory_last_is_surely_whole():
    directory_last = by_pillow(COLOUR, "TIFF", compression="tiff_lzw")
    forms = [SAVED["Autodeck"][0], directory_last, SAVED["16-bit colour"][0], SAVED["PNG"][0]]
    assert [decode(data).surely_whole for data in forms] == [True, True, False, False]


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (as_tiff(GREY.astype(np.float32)), "floating-point"),
        (as_tiff(ten_bits(COLOUR).transpose(2, 0, 1), **PLANES), "separate planes"),
        (by_pillow(COLOUR, "PCX"), "not a TIFF"),
        (SAVED["BMP"][0][:18] + struct.pack("<ii", 6000, 6000) + SAVED["BMP"][0][26:], "limit of 25,000,000 pixels"),
        (SAVED["BMP"][0][:18] + struct.pack("<ii", 60000, 60000) + SAVED["BMP"][0][26:], "limit of 25,000,000 pixels"),
    ],
    ids=["float", "planes", "PCX", "large", "huge"],
)
def test_what_cannot_be_read_rightly_is_refused_with_the_reason(data, reason):
    with pytest.raises(UnusableImageError, match=reason):
        decode(data)


def test_an_oversized_file_is_refused_unread(tmp_path):
    with (path := tmp_path / "huge.tif").open("wb") as file:
        file.truncate(MAX_BYTES + 1)
    with pytest.raises(UnusableImageError, match="limit of 100,000,000 bytes"):
        open_picture(path)


def test_real_autodeck_files_take_the_fast_path_and_match_an_independent_reader(real_data):
    paths = list(real_data("vpr-IML2018051").rglob("roi.*.tif"))
    assert len(paths) == 300
    for path in paths:
        np.testing.assert_array_equal(decode_autodeck(path.read_bytes()), tifffile.imread(path) >> 8)


@pytest.mark.parametrize("ending", ["gif", "webp"])
def test_the_web_formats_of_a_class_folder_are_listed_and_read(tmp_path, ending):
    Image.new("RGB", (5, 4), (200, 10, 10)).save(path := tmp_path / f"one.{ending}", lossless=True)
    assert list_images(tmp_path) == [path]
    assert open_picture(path).getpixel((0, 0)) == (200, 10, 10)
