"""The daemon's settings: a TOML file, overridden by flags."""

import tomllib
from collections.abc import Mapping
from difflib import get_close_matches
from importlib.resources import files
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, Field, Strict, ValidationError, field_validator, model_validator

from plankwatch.errors import PlankwatchError
from plankwatch.files import draft_of
from plankwatch.options import DEFAULT_DATABASE, Device

_Path = Annotated[Path, Strict(False)]


class _Section(BaseModel, frozen=True, extra="forbid", strict=True, allow_inf_nan=False):
    pass


class FileSettings(_Section, frozen=True):
    settle_s: float = Field(1.0, ge=0, le=600)
    give_up_s: float = Field(10.0, ge=0, le=3600)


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


class Config(_Section, frozen=True):
    """The commented template, config.toml, explains each setting."""

    rois: _Path
    model: str
    db: _Path = Path(DEFAULT_DATABASE)
    device: Device = "auto"
    publish: str | None = None
    year: int | None = Field(None, ge=1980, le=2200)
    day_base: Literal[0, 1] | None = None
    folder_utc_offset_h: float | None = Field(None, ge=-12, le=14)
    frame_volume_ml: float | None = None
    files: FileSettings = FileSettings()
    classes: ClassSettings = ClassSettings()
    shift: ShiftSettings = ShiftSettings()

    @field_validator("frame_volume_ml")
    @classmethod
    def _plausible_volume(cls, value: float | None) -> float | None:
        if value is not None and value > 2000:
            raise ValueError(f"{value:g} looks like mm³. Write millilitres: {value / 1000:g}.")
        if value is not None and value < 0.1:
            raise ValueError(f"{value:g} is too small for a frame. Write millilitres, such as 83.663.")
        return value


def load_config(path: Path | None, flags: Mapping[str, object]) -> Config:
    """Flags that are None were not given."""
    given = {key: value for key, value in flags.items() if value is not None}
    try:
        return Config.model_validate((_read(path) if path else {}) | given)
    except ValidationError as error:
        raise PlankwatchError("\n".join(_explain(problem, path, given) for problem in error.errors())) from error


def write_template(path: Path) -> None:
    with draft_of(path) as draft:
        draft.write_bytes((files("plankwatch") / "config.toml").read_bytes())


def _read(path: Path) -> dict[str, Any]:
    try:
        settings = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise PlankwatchError(f"Cannot read {path}: {error.strerror}. `plankwatch init` writes one.") from error
    except UnicodeDecodeError as error:
        raise PlankwatchError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
    except tomllib.TOMLDecodeError as error:
        raise PlankwatchError(f"{path} is not valid TOML: {error}.") from error
    # A service starts in another working directory, so paths are relative to the file.
    settings.setdefault("db", DEFAULT_DATABASE)
    for key in ("rois", "db", "model"):
        if isinstance(value := settings.get(key), str):
            if not value:
                raise PlankwatchError(f"{path}: {key} is empty. Fill it in, or remove the line.")
            if key != "model" or Path(value).suffix:
                settings[key] = str(path.parent / Path(value).expanduser())
    return settings


def _explain(problem: Mapping[str, Any], path: Path | None, flags: Mapping[str, object]) -> str:
    key = ".".join(map(str, problem["loc"]))
    where = f"--{key.replace('_', '-')}" if key in flags else f"{path}: {key}"
    match problem["type"]:
        case "missing":
            flag = "the ROIS folder" if key == "rois" else f"--{key}"
            return f"No {key} setting. Give {flag}, or set `{key}` in the file named by --config."
        case "extra_forbidden":
            places = _places_of_keys()
            close = get_close_matches(problem["loc"][-1].lower(), places, n=1)
            return f"{where} is not a setting." + (f" Did you mean {close[0]}, {places[close[0]]}?" if close else "")
        case "value_error":
            return f"{where}: {problem['ctx']['error']}"
    return f"{where} is {problem['input']!r}. {problem['msg']}."


def _places_of_keys() -> dict[str, str]:
    places: dict[str, str] = {}
    for name, field in Config.model_fields.items():
        if isinstance(field.default, _Section):
            places |= {name: "as a [section]"} | dict.fromkeys(type(field.default).model_fields, f"under [{name}]")
        else:
            places[name] = "above the first [section]"
    return places
