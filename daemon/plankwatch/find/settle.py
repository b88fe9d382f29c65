"""Decides whether a file that may still be being written is whole, broken, or worth another look."""

import time
from typing import Literal

from plankwatch.config import FileSettings
from plankwatch.files import TRY_AGAIN
from plankwatch.find.sighting import Sighting
from plankwatch.read.haul import Reading

_LEAST_WAIT_S = 0.25


def settle(
    sighting: Sighting, reading: Reading, was_closed: bool, settings: FileSettings
) -> Literal["whole", "wait", "reject"]:
    """Notes on the sighting how long to wait or why it is rejected, and what the next look needs to know.

    `was_closed` is from before the read, since a close during it says nothing about the bytes that it got.
    """
    sighting.stamp = reading.stamp
    if reading.state == "gone":
        sighting.wait_s = None
        return "wait"
    if reading.state == "may change" and (reading.problem or not was_closed):
        still_s = _still_s(sighting, reading)
        # A file that was given its full size first decodes without complaint while its end is still zeros.
        patience_s = settings.give_up_s if reading.problem or reading.ends_in_zeros else settings.settle_s
        if still_s < patience_s:
            sighting.wait_s = min(patience_s - still_s, max(_LEAST_WAIT_S, still_s))
            return "wait"
    sighting.reason = reading.problem
    return "reject" if reading.problem else "whole"


def _still_s(sighting: Sighting, reading: Reading) -> float:
    now, look = time.monotonic(), (reading.stamp, reading.checksum)  # A share may not move a file's time until a close.
    if look != sighting.last_look:
        # A live file's age counts for nothing, since the clock of the PC that wrote it may be wrong.
        is_old = sighting.last_look is None and sighting.appeared_ms is None and reading.stamp != TRY_AGAIN
        sighting.still_since = now - (max(0, time.time() - reading.stamp[1] / 1e9) if is_old else 0)
        sighting.last_look = look
    return now - sighting.still_since
