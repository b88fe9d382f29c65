"""Autodeck's TIFF layout: 16-bit RGB, little-endian, uncompressed, pixels first and the directory last."""

import struct

import numpy as np
from PIL import Image

_MAGIC = b"II*\0"
_HEADER_BYTES = 8
_ENTRY = struct.Struct("<HHII")  # tag, type, count, and the value or its offset
_SHORT, _LONG = 3, 4
_WIDTH, _HEIGHT, _BITS, _COMPRESSION, _PHOTOMETRIC = 256, 257, 258, 259, 262
_STRIP_OFFSETS, _SAMPLES, _ROWS_PER_STRIP, _STRIP_BYTES, _PLANAR = 273, 277, 278, 279, 284
_ORIENTATION, _SAMPLE_FORMAT = 274, 339
_FIXED = {_COMPRESSION: 1, _PHOTOMETRIC: 2, _STRIP_OFFSETS: _HEADER_BYTES, _SAMPLES: 3, _PLANAR: 1}
_SIXTEEN_BITS = struct.pack("<3H", 16, 16, 16)


def decode_autodeck(data: bytes) -> Image.Image | None:
    """The 8-bit RGB picture if `data` has exactly this layout, else None.

    Such a file is whole, because its directory is written after its last pixel. Checking the layout here takes a
    fraction of the time that a general TIFF reader spends on tags.
    """
    if not data.startswith(_MAGIC):
        return None
    try:
        (directory,) = struct.unpack_from("<I", data, 4)
        (entries,) = struct.unpack_from("<H", data, directory)
        (table,) = struct.unpack_from(f"{entries * _ENTRY.size}s", data, directory + 2)
        tags = {tag: value for tag, _, _, value in _ENTRY.iter_unpack(table)}
        width, height, bits = tags[_WIDTH], tags[_HEIGHT], tags[_BITS]
    except (struct.error, KeyError):
        return None
    end = _HEADER_BYTES + width * height * 6
    if (
        _FIXED.items() <= tags.items()
        and tags.get(_ORIENTATION, 1) == 1
        and _SAMPLE_FORMAT not in tags
        and data[bits : bits + 6] == _SIXTEEN_BITS
        and _HEADER_BYTES < end <= directory
    ):
        return Image.frombytes("RGB", (width, height), memoryview(data)[_HEADER_BYTES:end], "raw", "RGB;16L")
    return None


def lacks_directory(data: bytes) -> bool:
    """Whether it is a TIFF that ends before its directory begins, as one of Autodeck's does while it is written."""
    return data.startswith(_MAGIC) and not 0 < int.from_bytes(data[4:_HEADER_BYTES], "little") < len(data)


def encode_autodeck(picture: Image.Image) -> bytes:
    """An 8-bit RGB picture as Autodeck would save it, with each value at the top of a 16-bit word."""
    pixels: bytes = (np.asarray(picture).astype("<u2") << 8).tobytes()
    directory = _HEADER_BYTES + len(pixels)
    tags = _FIXED | {_WIDTH: picture.width, _HEIGHT: picture.height}
    tags |= {_ROWS_PER_STRIP: picture.height, _STRIP_BYTES: len(pixels)}
    entries = {tag: (_LONG if tag in (_STRIP_OFFSETS, _STRIP_BYTES) else _SHORT, 1, tags[tag]) for tag in tags}
    entries[_BITS] = (_SHORT, 3, directory + 2 + (len(tags) + 1) * _ENTRY.size + 4)
    table = b"".join(_ENTRY.pack(tag, *entries[tag]) for tag in sorted(entries))
    header = _MAGIC + struct.pack("<I", directory)
    return header + pixels + struct.pack("<H", len(entries)) + table + bytes(4) + _SIXTEEN_BITS
