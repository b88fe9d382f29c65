"""Reads settings from a TOML file and flags, and says what is wrong with them."""

import tomllib
from collections.abc import Mapping
from difflib import get_close_matches
from importlib.resources import files
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from plankwatch.config import Config, LogSource
from plankwatch.errors import PlankwatchError
from plankwatch.files import draft_of
from plankwatch.options import DEFAULT_DATABASE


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
    return settings | {
        key: _anchored(settings[key], path.parent) for key in ("navigation", "sensors") if key in settings
    }


def _anchored(source: object, folder: Path) -> object:
    match source:
        case list():
            return [_anchored(each, folder) for each in source]
        case {"source": str(name)} if isinstance(source, dict):
            return source | {"source": _anchored(name, folder)}
        case str() if source and "://" not in source:
            return str(folder / Path(source).expanduser())
    return source


def _explain(problem: Mapping[str, Any], path: Path | None, flags: Mapping[str, object]) -> str:
    key = ".".join(map(str, problem["loc"]))
    flag = "exclude" if problem["loc"][0] == "excluded" else problem["loc"][0].replace("_", "-")
    where = f"--{flag}" if problem["loc"][0] in flags else f"{path}: {key}"
    match problem["type"]:
        case "missing":
            return f"{where} is missing."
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
        if isinstance(field.default, BaseModel):
            places |= {name: "as a [section]"} | dict.fromkeys(type(field.default).model_fields, f"under [{name}]")
        else:
            places[name] = "above the first [section]"
    return places | dict.fromkeys(LogSource.model_fields, "in a navigation or sensors entry")
