"""One word, and one sentence, for how the instrument and the daemon are doing."""

from typing import NamedTuple

from plankwatch.autodeck.clock import TOLERANCE_MS
from plankwatch.publish.messages import Condition

BEHIND_FILES = 200
PICTURE_FAULTS = {
    "dark": "The images are nearly black. Has the strobe failed?",
    "dim": "The images are dimmer than those that the model learnt from. Check the strobe and the windows.",
    "bright": "The images are brighter than those that the model learnt from. Check the strobe and the gain.",
    "blurred": "The images are blurred. Check the focus, and clean the windows.",
    "speck": "The same object is in image after image. Something is stuck in view: clean the windows.",
    "unfamiliar": "The images are unlike those that the model learnt from. Is it this instrument's, at this zoom?",
    "doubtful": "The model is unsure of far more images than it should be. Look at them.",
}
_NOT_COUNTING = {
    "deck": "The vehicle is on deck, so nothing is being counted.",
    "surface": "The vehicle is at the surface, so nothing is being counted.",
    "stopped": "The vehicle is not moving through the water, so nothing is being counted.",
}


class Signs(NamedTuple):
    """Ages are in seconds, and infinite for what has not happened since the daemon started."""

    pause_alarm: str | None
    source_alarm: str | None
    backlog: int
    roi_age_s: float  # since a new ROI arrived
    frame_age_s: float  # since a frame log grew
    has_frame_logs: bool
    running_s: float
    data_age_s: float | None  # of the newest capture, by the clock
    excluded: str | None  # why the newest frame does not count


def diagnose(signs: Signs, quiet_s: float) -> tuple[Condition, str]:
    has_rois, has_frames = signs.roi_age_s <= quiet_s, signs.frame_age_s <= quiet_s
    if signs.pause_alarm:
        return "paused", signs.pause_alarm
    if signs.source_alarm:
        return "share gone", signs.source_alarm
    if signs.backlog > BEHIND_FILES:
        return (
            "classifier behind",
            f"{signs.backlog:,} images are waiting. Their water is not shown until they are done.",
        )
    if not has_rois and not has_frames:
        doubt = "" if signs.has_frame_logs else " With no frame log, empty water would look the same."
        return "no frames", f"Nothing is arriving from Autodeck. Is the camera running?{doubt}"
    if signs.data_age_s is not None and abs(signs.data_age_s) * 1000 > TOLERANCE_MS:
        return "recording", "Images are arriving, but they were not taken just now."
    if not has_frames and signs.frame_age_s < float("inf"):
        return "no frames", "Images are arriving, but the frame log has stopped, so they have no sampled volume."
    if signs.excluded in _NOT_COUNTING:
        return "not counting", _NOT_COUNTING[signs.excluded]
    if min(signs.roi_age_s, signs.running_s) > 2 * quiet_s:
        return "no plankton", "The camera is running, and its frames are empty."
    return "live", "Images are being classified as they arrive."
