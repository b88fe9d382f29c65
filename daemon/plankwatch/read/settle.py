"""Decides whether a file that may still be being written is whole, broken, or worth another look."""

import os
import time
import zlib
from contextlib import suppress
from enum import Enum, auto
from pathlib import Path

from PIL import Image

from plankwatch.config import FileSettings
from plankwatch.errors import RefusedImageError, UnusableImageError
from plankwatch.files import stamp_of
from plankwatch.find.sighting import Sighting
from plankwatch.read.decode import read_file
from plankwatch.read.isolated import Decoder
from plankwatch.store.records import TRY_AGAIN

_ZERO_TAIL = bytes(32)
_LEAST_WAIT_S = 0.25


class Unready(Enum):
    WAIT = auto()  # for the sighting's wait_s
    REJECT = auto()  # for the sighting's reason


def examine(sighting: Sighting, root: Path, decoder: Decoder, settings: FileSettings) -> Image.Image | Unready:
    """The picture if the file is whole. Notes on the sighting what the next look needs to know."""
    if sighting.reason:
        return Unready.REJECT
    closed = sighting.closed  # A close during the read says nothing about the bytes that we got.
    data, picture, problem = b"", None, None
    sighting.stamp = TRY_AGAIN
    try:
        data, status = read_file(path := f"{sighting.folder_path}/{sighting.name}", root)
    except FileNotFoundError:
        sighting.wait_s = None
        return Unready.WAIT
    except RefusedImageError as error:
        with suppress(OSError):
            sighting.stamp = stamp_of(os.stat(path, follow_symlinks=os.path.exists(path)))
        sighting.reason = str(error)
        return Unready.REJECT
    except OSError as error:
        problem, age_s = f"cannot be read: {error.strerror}", 0.0
    else:
        sighting.stamp = stamp_of(status)
        # A live file's age counts for nothing, since the clock of the PC that wrote it may be wrong.
        age_s = max(0, time.time() - status.st_mtime) if sighting.appeared_ms is None else 0
        try:
            picture, surely_whole = decoder.decode(data)
            if surely_whole or closed:
                return picture
        except RefusedImageError as error:
            sighting.reason = str(error)
            return Unready.REJECT
        except UnusableImageError as error:
            problem = str(error)

    now = time.monotonic()
    look = (sighting.stamp, zlib.crc32(data))  # A share may not move a file's time until it is closed.
    if look != sighting.last_look:
        sighting.still_since = now - (age_s if sighting.last_look is None else 0)
        sighting.last_look = look
    still_s = now - sighting.still_since
    # A file that was given its full size first decodes without complaint while its end is still zeros.
    patience_s = settings.give_up_s if problem or data.endswith(_ZERO_TAIL) else settings.settle_s
    if still_s < patience_s:
        sighting.wait_s = min(patience_s - still_s, max(_LEAST_WAIT_S, still_s))
        return Unready.WAIT
    sighting.reason = problem
    return Unready.REJECT if picture is None else picture
