"""What every export starts from: the chosen tows, their ROIs and bins a piece at a time, and where they came from."""

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import Any
from urllib.parse import quote

import pyarrow as pa
from duckdb import DuckDBPyConnection

from plankwatch.batches import BATCH_ROWS
from plankwatch.errors import PlankwatchError
from plankwatch.options import Bins
from plankwatch.science.slices import TowSettings
from plankwatch.store import fixed
from plankwatch.store.selection import Selection
from plankwatch.store.sources import locate_tows

Row = dict[str, Any]
_UNSAFE = re.compile(r'[<>:"/\\|?*%\x00-\x1f]|^\.|[. ]$')


@dataclass
class Job:
    sql: DuckDBPyConnection
    form: str
    cruise: str
    selection: Selection
    bins: Bins | None
    rois: Path | None
    taxa: Path | None
    say: Callable[[str], None]

    def __post_init__(self) -> None:
        self.selection.check(self.sql)
        self.tows = self.rows("tows")
        if behind := [tow["tow"] for tow in self.tows if tow["stale"]]:
            self.say(
                f"The derived figures of {', '.join(behind)} are behind their ROIs. "
                "If no daemon is running, `plankwatch correct` mends that."
            )

    def rows(self, query: str, **more: object) -> list[Row]:
        return fixed.rows(self.sql, query, **self.selection.values() | more)

    def batches(self, query: str, **more: object) -> pa.RecordBatchReader:
        """On a cursor of their own, since a connection streams one result at a time."""
        return fixed.relation(self.sql.cursor(), query, **self.selection.values() | more).to_arrow_reader(BATCH_ROWS)

    def roi_batches(self) -> Iterator[pa.RecordBatch]:
        """In order of tow and time. An hour at a time is sorted, so that memory does not grow with the cruise."""
        chosen = self.selection.values()
        for tow in self.tows:
            for (hour,) in fixed.relation(self.sql, "hours_with_rois", **chosen | {"tow": tow["tow"]}).fetchall():
                until = min(filter(None, (chosen["until"], hour + timedelta(hours=1))))
                yield from self.batches(
                    "export_rois", tow=tow["tow"], since=max(chosen["since"] or hour, hour), until=until
                )

    def bin_batches(self, query: str) -> Iterator[pa.RecordBatch]:
        for tow in self.tows:
            yield from self.batches(query, tow=tow["tow"])

    @cached_property
    def folders(self) -> dict[str, Path]:
        return locate_tows(self.sql, self.rois)

    @cached_property
    def living(self) -> dict[str, bool]:
        """The chosen labels."""
        tows = [tow["tow"] for tow in self.tows]
        return {row["label"]: row["living"] for row in self.rows("chosen_labels", tows=tows)}

    @cached_property
    def notices(self) -> list[str]:
        return sorted({tow["notice"] for tow in self.tows} - {None})

    @cached_property
    def provenance(self) -> Row:
        """The models, filters, settings and corrections behind the figures."""
        models = self.rows("export_models", hashes=[tow["model"] for tow in self.tows])
        monitor = json.loads(models[0]["monitor"] or "{}") if models else {}
        settings = {tow["tow"]: TowSettings.model_validate(json.loads(tow["settings"])) for tow in self.tows}
        made = {
            "software": f"Plankwatch {version('plankwatch')}",
            "created": datetime.now(UTC).isoformat(timespec="seconds"),
            "cruise": self.cruise,
            "selection": self.selection.values(),
            "notices": self.notices,
            "filter_set": monitor.get("filters", "P95"),
            "shift": monitor.get("shift"),
            "models": [{key: model[key] for key in ("name", "sha256", "classes")} for model in models],
            "tows": {t["tow"]: {"model": t["model"], **settings[t["tow"]].model_dump(mode="json")} for t in self.tows},
            "corrections": self.rows("standing_corrections"),
        }
        plain: Row = json.loads(json.dumps(made, default=str))
        return plain

    def provenance_text(self) -> str:
        """On one line of ASCII."""
        return json.dumps(self.provenance)

    def nothing(self, needed: str) -> PlankwatchError:
        return PlankwatchError(f"There is nothing to export: {self.form} needs {needed}, and the selection has none.")


def safe_name(name: str) -> str:
    """A user's text as the name of one file, on any system."""
    return _UNSAFE.sub(lambda match: quote(match[0], safe="").replace(".", "%2E"), name)
