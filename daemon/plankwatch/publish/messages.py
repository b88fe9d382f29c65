"""The messages. Each is one frame: a topic, a space, and JSON. Values are absolute, so a lost message heals."""

from typing import ClassVar, Literal

from pydantic import BaseModel

SCHEMA_VERSION = 1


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


class ShiftState(BaseModel):
    n: int
    bray_curtis: float | None
    threshold: float | None
    discarded_share: float | None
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
    alarms: dict[str, str]


Message = CountsMessage | ShiftMessage | StatusMessage
_BY_TOPIC: dict[bytes, type[Message]] = {m.topic.encode(): m for m in (CountsMessage, ShiftMessage, StatusMessage)}


def encode(message: Message) -> bytes:
    return f"{message.topic} {message.model_dump_json()}".encode()


def decode(frame: bytes) -> Message | None:
    """None for a topic that this version does not know."""
    topic, _, body = frame.partition(b" ")
    return _BY_TOPIC[topic].model_validate_json(body) if topic in _BY_TOPIC else None
