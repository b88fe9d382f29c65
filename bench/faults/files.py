"""Files that are not what they should be."""

import io
import os
import socket
import struct
import time
from contextlib import chdir

import numpy as np
import tifffile

import rig
from faults.voyage import key
from plankwatch.files import printable


def slow_files(voyage):
    """Written in pieces, some into a file that was given its full size first."""
    voyage.settings["files.give_up_s"] = 10
    voyage.start()
    voyage.status()
    tifffile.imwrite(header_first := io.BytesIO(), np.asarray(rig.picture(rig.DIATOM)))
    writing = []
    for data in (rig.tiff(rig.DIATOM), header_first.getvalue()):
        for size in (0, len(data)):
            file = voyage.enter_context((path := voyage.next_path()).open("wb", buffering=0))
            file.truncate(size)
            writing.append((file, np.array_split(np.frombuffer(data, np.uint8), 3)))
            voyage.labels[key(path)] = "diatom"
    for piece in range(3):
        status = voyage.status()
        assert (status["classified"], status["rejected"]) == (0, 0), "A part of a file was taken for the whole."
        for file, pieces in writing:
            file.write(pieces[piece].tobytes())
        time.sleep(voyage.size(3, 1.2) if piece < 2 else 0)
    for file, _ in writing:
        file.close()
    voyage.recover()


def bad_files(voyage):
    def bad(reason):
        voyage.write(5)
        voyage.reasons[key(path := voyage.next_path())] = reason
        return path

    voyage.start()
    voyage.status()
    bad("empty").touch()
    bad("cut short").write_bytes(rig.tiff()[:900])
    bad("not a TIFF").write_bytes(bytes(5000))
    bad("25,000,000 pixels").write_bytes(b"BM" + struct.pack("<IIIIiiHH24x", 0, 0, 54, 40, 60_000, 60_000, 1, 24))
    with bad("100,000,000 bytes").open("wb") as file:
        file.truncate(10**10)
    os.mkfifo(bad("not a regular file"))
    bad("not a regular file").mkdir()
    with socket.socket(socket.AF_UNIX) as plug, chdir((path := bad("not a regular file")).parent):
        plug.bind(path.name)
    bad("link").symlink_to(rig.put(voyage.folder / "private.tif"))
    bad("link").symlink_to("/dev/zero")
    bad("link").symlink_to("nowhere")
    (path := bad("link")).symlink_to(path)
    for name in (b"roi.45\xff\xfe.tif", b"roi.45\n\x1b[2J.tif"):
        voyage.reasons[key(printable(rig.put(path.with_name(os.fsdecode(name)))))] = "no capture time"
    (locked := bad("Permission denied")).touch(0)
    voyage.recover()
    del voyage.reasons[key(locked)]
    locked.chmod(0o644)
    voyage.put(locked)
    voyage.caught_up()
    voyage.stop()
    voyage.start()
    voyage.caught_up()
    assert "\x1b" not in voyage.log()
    return f"{len(voyage.reasons)} rejected, each with its reason"


def decoder_crash(voyage):
    voyage.start("fragile_decoder", "impatient" if voyage.quick else "")
    voyage.status()
    rig.picture(rig.SNOW).save(png := io.BytesIO(), "PNG")
    for ending, reason in ((b"", None), (b"CRASH", "crashes"), (b"HANG", "to decode"), (b"", None)):
        (path := voyage.next_path().with_suffix(".png")).write_bytes(png.getvalue() + ending)
        (voyage.reasons if reason else voyage.labels)[key(path)] = reason or "snow"
        voyage.write(50)
    voyage.recover()
    assert voyage.log().count("Started") == 1
    return "a simulated segfault and hang; the daemon stayed up"


FAULTS = [slow_files, bad_files, decoder_crash]
