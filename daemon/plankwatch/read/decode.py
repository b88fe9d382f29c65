"""An image file to an 8-bit RGB picture, or the reason why not."""

import errno
import io
import os
import stat
import warnings
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image, UnidentifiedImageError
from PIL.TiffImagePlugin import TiffImageFile

from plankwatch.autodeck.tiff import decode_autodeck, lacks_directory
from plankwatch.errors import RefusedImageError, UnusableImageError
from plankwatch.files import lies_within

MAX_BYTES = 100_000_000
MAX_PIXELS = 25_000_000
_TOO_MANY_PIXELS = f"larger than the limit of {MAX_PIXELS:,} pixels"
_OPEN_FLAGS = os.O_RDONLY | getattr(os, "O_NONBLOCK", 0) | getattr(os, "O_BINARY", 0)  # A pipe must not block.
_BITS_PER_SAMPLE, _PHOTOMETRIC, _STRIP_OFFSETS, _PLANAR = 258, 262, 273, 284

# Pillow warns about the tags of every half-written file. Whether the pixels load is what decides.
warnings.filterwarnings("ignore", module=r"PIL\.")


class Decoded(NamedTuple):
    picture: Image.Image
    surely_whole: bool  # A TIFF whose directory follows its pixels cannot decode before they are all written.


def read_file(path: str | Path, within: Path | None = None) -> tuple[bytes, os.stat_result]:
    """The file's bytes, and its status from before they were read, so that a later change always shows.

    A link is followed only to a file `within` the folder, if one is given.
    """
    try:
        descriptor = os.open(path, _OPEN_FLAGS | (os.O_NOFOLLOW if within else 0))
    except OSError as error:
        if error.errno == errno.ENXIO:
            raise RefusedImageError("not a regular file") from error
        if not within or error.errno != errno.ELOOP:
            raise
        if not (lies_within(path, within) and os.path.exists(path)):
            raise RefusedImageError("a link that leads out of the watched folder, or nowhere") from error
        return read_file(path)
    try:
        status = os.fstat(descriptor)
        if not stat.S_ISREG(status.st_mode):
            raise RefusedImageError("not a regular file")
        if status.st_size > MAX_BYTES:
            raise RefusedImageError(f"larger than the limit of {MAX_BYTES:,} bytes")
        return os.read(descriptor, status.st_size), status
    finally:
        os.close(descriptor)


def decode_plainly(data: bytes) -> Decoded | None:
    """What needs no general decoder: Autodeck's own files, whole or not yet. None for any other."""
    if picture := decode_autodeck(data):
        return Decoded(picture, surely_whole=True)
    if not data:
        raise UnusableImageError("empty file")
    if lacks_directory(data):
        raise UnusableImageError("cut short")
    return None


def decode(data: bytes) -> Decoded:
    return decode_plainly(data) or decode_generally(data)


def decode_generally(data: bytes) -> Decoded:
    """Decode every pixel. Sixteen-bit samples keep their high byte, so bit depth does not change a picture."""
    try:
        with Image.open(io.BytesIO(data), formats=("TIFF", "PNG", "JPEG", "BMP", "GIF", "WEBP")) as image:
            return Decoded(_as_rgb(image), surely_whole=_has_directory_last(image))
    except UnusableImageError:
        raise
    except UnidentifiedImageError as error:
        raise UnusableImageError("cut short, or not a TIFF, PNG, JPEG, BMP, GIF or WebP image") from error
    except Image.DecompressionBombError as error:
        raise RefusedImageError(_TOO_MANY_PIXELS) from error
    except Exception as error:  # Damaged bytes surface from Pillow as many different types.
        raise UnusableImageError(f"damaged or cut short: {error}") from error


def open_picture(path: Path) -> Image.Image:
    """Read and decode a file that nobody is still writing."""
    try:
        return decode(read_file(path)[0]).picture
    except OSError as error:
        raise UnusableImageError(f"cannot be read: {error.strerror}") from error


def jpeg_of(picture: Image.Image, side_px: int) -> bytes:
    """A thumbnail. `picture` is shrunk in place."""
    picture.thumbnail((side_px, side_px))
    picture.save(jpeg := io.BytesIO(), "JPEG", quality=90)
    return jpeg.getvalue()


def _as_rgb(image: Image.Image) -> Image.Image:
    if image.width * image.height > MAX_PIXELS:
        raise RefusedImageError(_TOO_MANY_PIXELS)
    if image.mode in ("I", "F"):
        raise UnusableImageError("signed, 32-bit or floating-point samples have no known brightness scale")
    tags = image.tag_v2 if isinstance(image, TiffImageFile) else {}
    bits = tags.get(_BITS_PER_SAMPLE, (16,))
    if tags.get(_PLANAR) == 2 and bits[0] > 8 and len(bits) > 1 and image.info["compression"] == "raw":
        # Pillow would return wrong pixels without an error.
        raise UnusableImageError("16-bit colour in separate planes is not supported; save it interleaved")
    if image.mode.startswith("I;16"):  # Pillow's own conversion would clip these to white.
        grey = (np.asarray(image) >> (bits[0] - 8)).astype(np.uint8)
        image = Image.fromarray(~grey if tags.get(_PHOTOMETRIC) == 0 else grey)
    return image.convert("RGB")


def _has_directory_last(image: Image.Image) -> bool:
    if not isinstance(image, TiffImageFile) or _STRIP_OFFSETS not in image.tag_v2:
        return False
    return bool(image.tag_v2.offset > max(image.tag_v2[_STRIP_OFFSETS]))
