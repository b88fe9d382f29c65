"""The messages. Each is one frame: a topic, a space, and JSON. Values are absolute, so a lost message heals."""

from typing import ClassVar, Literal, get_args

from pydantic import BaseModel

SCHEMA_VERSION = 1
Condition = Literal[
    "live", "no plankton", "not counting", "recording", "no frames", "classifier behind", "share gone", "paused"
]


class Origin(BaseModel):
    """What every message carries."""

    schema_version: int = SCHEMA_VERSION
    run: str  # differs each time the daemon starts
    sent_at: str
    model: str  # the file's SHA-256
    model_name: str
    notice: str | None


class ClassCount(BaseModel):
    label: str
    count: int
    accepted: int
    living: bool
    pure: bool | None
    estimate: float | None = None  # These three are for a whole tow, and may be a moment behind the count.
    estimate_low: float | None = None
    estimate_high: float | None = None


class ShiftState(BaseModel):
    n: int
    bray_curtis: float | None
    threshold: float | None
    discarded_share: float | None
    picture_fault: str | None = None
    classes: list[ClassCount]


class CountsMessage(Origin):
    topic: ClassVar[str] = "counts"
    tow: str
    n: int
    last_captured_at: str
    classes: list[ClassCount]


class ShiftMessage(Origin, ShiftState):
    """The newest window, and the whole tow beside it."""

    topic: ClassVar[str] = "shift"
    tow: str
    window_end: str
    window_s: int
    whole_tow: ShiftState


class ClassConcentration(BaseModel):
    label: str
    count: int
    estimate: float
    estimate_low: float
    estimate_high: float
    per_m3: float | None
    per_m3_low: float | None
    per_m3_high: float | None


class ConcentrationMessage(Origin):
    """The last `window_s` of the newest tow, and where the vehicle was at its end."""

    topic: ClassVar[str] = "concentration"
    tow: str
    window_end: str
    window_s: int
    volume_m3: float | None
    volume_estimated: bool
    classes: list[ClassConcentration]  # empty if none of the window was counted
    depth_m: float | None
    temperature_c: float | None
    latitude: float | None
    longitude: float | None
    position_of: Literal["ship", "vehicle"] | None
    excluded: str | None


class AlertMessage(Origin):
    topic: ClassVar[str] = "alert"
    tow: str
    label: str
    active: bool
    captured_at: str
    level_per_m3: float
    per_m3: float | None
    per_m3_low: float | None


class StatusMessage(Origin):
    topic: ClassVar[str] = "status"
    state: Literal["running", "stopped"]
    classified: int
    rejected: int
    backlog: int
    ignored: int
    rate_per_s: float
    provider: str
    tow: str | None
    last_captured_at: str | None
    condition: Condition
    explanation: str
    data_age_s: float | None  # of the newest ROI or frame, by the clock
    disk_free_gb: float | None  # beside the database
    alarms: dict[str, str]
    alerts: dict[str, float]  # the level that each class is above


Message = CountsMessage | ShiftMessage | ConcentrationMessage | AlertMessage | StatusMessage
_BY_TOPIC: dict[bytes, type[Message]] = {m.topic.encode(): m for m in get_args(Message)}


def encode(message: Message) -> bytes:
    return f"{message.topic} {message.model_dump_json()}".encode()


def decode(frame: bytes) -> Message | None:
    """None for a topic that this version does not know."""
    topic, _, body = frame.partition(b" ")
    return _BY_TOPIC[topic].model_validate_json(body) if topic in _BY_TOPIC else None
