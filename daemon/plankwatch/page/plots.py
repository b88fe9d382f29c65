"""The numbers behind the page's table and plots. Viewers share them, and they are redone only as often as is cheap."""

import math
import threading
import time
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from plankwatch.science.slices import start_of_last_ms
from plankwatch.science.steps import depth_step_m, time_step_s
from plankwatch.store import fixed
from plankwatch.store.database import Database
from plankwatch.store.survey import Survey

_COLUMNS, _LINE_POINTS = 120, 600
_IN_USE_S = 30.0
_MOST_KEPT = 40
Json = dict[str, Any]


class Choice(NamedTuple):
    """What a viewer has asked to see."""

    tow_id: int
    tow: str
    span_s: int | None  # back from the tow's end; None for all of it


@dataclass
class _Kept:
    value: Json
    revision: int
    cost_s: float
    made: float
    used: float


class Plots:
    def __init__(self, database: Database, survey: Survey, is_busy: Callable[[], bool]) -> None:
        self._db = database
        self._survey = survey
        self._is_busy = is_busy
        self._kept: dict[Hashable, _Kept] = {}
        self._lock = threading.Lock()

    def overview(self, choice: Choice) -> Json:
        return self._shared(choice, choice.tow_id, lambda: self._overview(choice))

    def of_class(self, choice: Choice, overview: Json, label: str, depths_m: tuple[int, int] | None) -> Json:
        """`depths_m` is the range of the legs' means, or None for one that most legs cover."""

        def make() -> Json:
            top_m, bottom_m = depths_m or overview["usual_depths_m"]
            grid = {key: overview[key] for key in ("since_ms", "column_s", "step_m")}
            values = grid | {"label": label, "top_m": top_m, "bottom_m": bottom_m}
            with self._db.snapshot() as sql:
                ask = partial(fixed.columns, sql, tow=choice.tow, **values)
                return values | {
                    "section": ask("cells"),
                    "series": ask("cells", step_m=None),
                    "leg_means": ask("leg_means"),
                }

        return self._shared((choice, label, depths_m), choice.tow_id, make)

    def _overview(self, choice: Choice) -> Json:
        first_ms, last_ms = self._db.outdated.spans_ms[choice.tow_id]
        since_ms = first_ms if choice.span_s is None else max(first_ms, start_of_last_ms(choice.span_s, last_ms))
        seconds = max(1, (last_ms - since_ms) / 1000)
        line_step_ms = time_step_s(seconds / _LINE_POINTS) * 1000
        values = {"tow": choice.tow, "since_ms": since_ms, "step_ms": line_step_ms, "replicates": True}
        with self._db.snapshot() as sql:
            tables = {name: fixed.rows(sql, name, **values) for name in ("classes", "left_out", "newest_rois")}
            lines = {name: fixed.columns(sql, name, **values) for name in ("path", "track")}
            legs = fixed.columns(sql, "legs", **values)
            [settings] = fixed.rows(sql, "settings", **values)
        whole = {name: column[1:-1] or column for name, column in legs.items()}  # The first and last are partial.
        # A step of two legs holds every depth, so the vehicle's rise and fall does not show as a change in the water.
        leg_s = float(np.median(whole["seconds"])) if whole["seconds"] else 0
        cycle_s = 1.8 * leg_s if len(whole["seconds"]) >= 6 else 0
        step_s = time_step_s(max(seconds / _COLUMNS, cycle_s, min(10, seconds / 10)))
        undulates = 2 <= len(legs["seconds"]) <= _COLUMNS and max(legs["seconds"]) <= 4 * leg_s
        return {
            "since_ms": since_ms,
            "until_ms": last_ms,
            "line_step_ms": line_step_ms,
            "column_s": None if undulates else step_s,
            "step_m": depth_step_m(max(lines["path"]["depth_m"], default=0)),
            "usual_depths_m": _usual_depths_m(whole["top_m"], whole["bottom_m"]),
            **settings,
            **tables,
            **lines,
        }

    def _shared(self, key: Hashable, tow_id: int, make: Callable[[], Json]) -> Json:
        """While a backlog wants the processor, all viewers together get a fortieth of the time."""
        with self._lock:
            now, revision = time.monotonic(), self._survey.revisions.get(tow_id, 0)
            round_s = sum(kept.cost_s for kept in self._kept.values() if now - kept.used < _IN_USE_S)
            kept = self._kept.pop(key, None)
            if not kept or (kept.revision != revision and now - kept.made > round_s * (40 if self._is_busy() else 4)):
                value = make()
                kept = _Kept(value, revision, time.monotonic() - now, time.monotonic(), now)
            kept.used, self._kept[key] = now, kept
            if len(self._kept) > _MOST_KEPT:
                del self._kept[next(iter(self._kept))]
            return kept.value


def _usual_depths_m(tops_m: list[float], bottoms_m: list[float]) -> tuple[int, int]:
    """A range that most of the full legs cover."""
    if not tops_m:
        return 0, 1
    heights_m = np.subtract(bottoms_m, tops_m)
    tops, bottoms = np.array([tops_m, bottoms_m])[:, heights_m >= 0.5 * np.quantile(heights_m, 0.8)]
    top_m, bottom_m = np.quantile(tops, 0.8, method="higher"), np.quantile(bottoms, 0.2, method="lower")
    if bottom_m <= top_m:
        top_m, bottom_m = np.median(tops), np.median(bottoms)
    return math.floor(top_m), math.floor(bottom_m) + 1
