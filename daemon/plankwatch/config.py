"""The daemon's settings, and what each may be."""

import datetime
import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import BaseModel, Field, Strict, field_validator, model_validator

from plankwatch.options import DEFAULT_DATABASE, FILTER_SETS, FILTERS_HELP, Device
from plankwatch.science.slices import TowSettings, check_channels

_Path = Annotated[Path, Strict(False)]


class _Section(BaseModel, frozen=True, extra="forbid", strict=True, allow_inf_nan=False):
    pass


class FileSettings(_Section, frozen=True):
    settle_s: float = Field(1.0, ge=0, le=600)
    give_up_s: float = Field(10.0, ge=0, le=3600)
    quiet_s: float = Field(15.0, gt=0, le=3600)
    least_free_mb: float = Field(100.0, ge=0, le=10**6)


class ClassSettings(_Section, frozen=True):
    non_living: list[str] | None = None
    groups: dict[str, list[str]] = {}


class ShiftSettings(_Section, frozen=True):
    window_s: int = Field(600, ge=1, le=86_400)
    step_s: int = Field(60, ge=1, le=86_400)
    law: Literal["model", "paper"] = "model"

    @model_validator(mode="after")
    def _whole_steps(self) -> Self:
        if self.window_s % self.step_s:
            raise ValueError(f"window_s ({self.window_s}) must be a multiple of step_s ({self.step_s}).")
        return self


class AlertSettings(_Section, frozen=True):
    window_s: int = Field(300, ge=1, le=86_400)
    per_m3: dict[str, Annotated[float, Field(gt=0)]] = {}


class LogSource(_Section, frozen=True):
    """A file, a folder, a pattern or a feed. A bare string stands for its `source`."""

    source: str = Field(min_length=1)
    columns: dict[str, str | Annotated[int, Field(ge=1, le=10_000)]] = {}
    time_format: str | None = None
    utc_offset_h: float = Field(0, ge=-12, le=14)
    date: Annotated[datetime.date, Strict(False)] | None = None

    @property
    def is_feed(self) -> bool:
        return "://" in self.source

    @property
    def numbered_columns(self) -> dict[str, int]:
        """Empty unless every column is given by number."""
        numbered = {name: column for name, column in self.columns.items() if isinstance(column, int)}
        return numbered if numbered == self.columns else {}

    @model_validator(mode="before")
    @classmethod
    def _from_text(cls, value: object) -> object:
        return {"source": value} if isinstance(value, str) else value

    @model_validator(mode="after")
    def _usable_feed(self) -> Self:
        if self.is_feed:
            address = urlsplit(self.source)
            if (
                address.scheme not in ("udp", "tcp")
                or not address.port
                or not (address.hostname or address.scheme == "udp")
            ):
                raise ValueError(f"{self.source} is not a feed. Write udp://:10110, or tcp://HOST:PORT.")
            if self.columns and not self.numbered_columns:
                raise ValueError(f"{self.source} is a feed and has no header, so give its `columns` by number.")
        return self


class Config(TowSettings, frozen=True):
    """The commented template, config.toml, explains each setting."""

    rois: _Path | None = None
    model: str | None = None
    db: _Path = Path(DEFAULT_DATABASE)
    device: Device = "auto"
    filters: str | None = None
    publish: str | None = None
    http: str | None = None
    caption: str = ""
    http_names: list[str] = []
    year: int | None = Field(None, ge=1980, le=2200)
    day_base: Literal[0, 1] | None = None
    folder_utc_offset_h: float | None = Field(None, ge=-12, le=14)
    navigation: list[LogSource] = []
    sensors: list[LogSource] = []
    tows: dict[str, TowSettings] = {}
    files: FileSettings = FileSettings()
    classes: ClassSettings = ClassSettings()
    shift: ShiftSettings = ShiftSettings()
    alerts: AlertSettings = AlertSettings()

    @property
    def log_sources(self) -> list[tuple[Literal["navigation", "sensors"], LogSource]]:
        return [*(("navigation", s) for s in self.navigation), *(("sensors", s) for s in self.sensors)]

    @property
    def feeds(self) -> list[tuple[Literal["navigation", "sensors"], LogSource]]:
        return [(kind, source) for kind, source in self.log_sources if source.is_feed]

    def given_for(self, tow: str) -> dict[str, Any]:
        """The settings of a tow that were really given."""
        own = self.tows[tow].model_dump(mode="json", exclude_unset=True) if tow in self.tows else {}
        return self.model_dump(mode="json", include=set(TowSettings.model_fields), exclude_unset=True) | own

    @field_validator("filters")
    @classmethod
    def _known_filter_set(cls, name: str) -> str:
        if not re.fullmatch(FILTER_SETS, name := "none" if name.lower() == "none" else name.upper()):
            raise ValueError(f"{name} is not a filter set. Write {FILTERS_HELP}")
        return name

    @field_validator("navigation", "sensors", mode="before")
    @classmethod
    def _one_or_many(cls, value: object) -> object:
        return value if isinstance(value, list) else [value]

    @field_validator("navigation")
    @classmethod
    def _has_position(cls, sources: list[LogSource]) -> list[LogSource]:
        for source in sources:
            if strange := source.columns.keys() - {"date", "time", "latitude", "longitude"}:
                raise ValueError(f"{min(strange)} is not date, time, latitude or longitude.")
            if source.numbered_columns and not source.columns.keys() >= {"latitude", "longitude"}:
                raise ValueError(f"the `columns` of {source.source} must give latitude and longitude.")
        return sources

    @field_validator("sensors")
    @classmethod
    def _has_columns(cls, sources: list[LogSource]) -> list[LogSource]:
        for source in sources:
            if source.is_feed and not source.columns:
                raise ValueError(f"{source.source} needs `columns` in the config file, such as {{ depth_m = 2 }}.")
            check_channels(source.columns)
        return sources
