"""The models that a database has results of, and the groups and filters under which they are counted."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
from duckdb import DuckDBPyConnection
from pydantic import BaseModel

from plankwatch.classify.calibration import OWN_FILTERS, error_rates, filters_of
from plankwatch.classify.card import ModelCard
from plankwatch.classify.classes import Labels, ModelClass, regroup, require_class
from plankwatch.classify.model import Model
from plankwatch.config import ShiftSettings
from plankwatch.errors import PlankwatchError
from plankwatch.science.shift import PAPER_LAW, ThresholdLaw
from plankwatch.store.database import Database

_CLASSES_IN_USE = """
    SELECT models.name, list(classes.name ORDER BY class_index) FROM models JOIN classes USING (model_id)
    WHERE model_id IN (SELECT model_id FROM tow_folders) GROUP BY model_id, models.name ORDER BY model_id
"""


class Monitor(BaseModel, frozen=True):
    """The settings that the derived tables depend on."""

    shift: ShiftSettings = ShiftSettings()
    classes: dict[str, tuple[str, bool]] = {}  # by name, where the config changes the label or whether it is living
    groups: dict[str, list[str]] = {}  # made by corrections, of classes or labels
    filters: str = OWN_FILTERS


class StoredModel(NamedTuple):
    name: str
    sha256: str
    card: ModelCard
    labels: Labels  # under the present groups and filter set
    law: ThresholdLaw


class Models:
    def __init__(self, database: Database) -> None:
        self._db = database
        with database.snapshot() as sql:
            rows = sql.execute("SELECT name, sha256, card, monitor FROM models ORDER BY model_id").fetchall()
        self.monitor = Monitor.model_validate_json((rows and rows[0][3]) or "{}")
        self._stored = [
            _under(self.monitor, name, sha256, ModelCard.model_validate_json(card)) for name, sha256, card, _ in rows
        ]
        self.model_id = len(rows)  # of the model in use

    def of_tow(self, model_id: int | None) -> StoredModel:
        """A tow with no ROIs yet has the model in use."""
        return self._stored[(model_id or self.model_id) - 1]

    def adopt(self, model: Model, labels: Labels, shift: ShiftSettings, filters: str | None) -> None:
        """Make it the model in use. Without `filters`, the database keeps the set that it has."""
        with self._db.snapshot() as sql:
            has_results = check_classes(sql, self._db.path, model)
        pairs = zip(model.card.classes, labels.classes, strict=True)
        classes = {now.name: (now.label, now.living) for own, now in pairs if own != now}
        changes = {"shift": shift, "classes": classes, "filters": filters or self.monitor.filters}
        self.model_id = self._add(model, self._stored if has_results else [], self.monitor.model_copy(update=changes))

    def add(self, model: Model) -> int:
        """It may have other classes. Returns its id."""
        return self._add(model, self._stored, self.monitor)

    def change(self, **settings: Any) -> None:
        """The filter set, or the groups."""
        monitor = self.monitor.model_copy(update=settings)
        names = [
            name for stored in self._stored for c in _under_config(monitor, stored.card) for name in (c.name, c.label)
        ]
        for group, members in monitor.groups.items():
            for name in members:
                require_class(name, names, f"The group {group!r}")
        self._change(monitor, [stored[:3] for stored in self._stored])

    def _add(self, model: Model, others: Sequence[StoredModel], monitor: Monitor) -> int:
        models = {stored.sha256: stored[:3] for stored in others}
        models.setdefault(model.sha256, (model.name, model.sha256, model.card))
        self._change(monitor, list(models.values()))
        return list(models).index(model.sha256) + 1

    def _change(self, monitor: Monitor, models: Sequence[tuple[str, str, ModelCard]]) -> None:
        if monitor == self.monitor and [m[1] for m in models] == [m.sha256 for m in self._stored]:
            return
        self._stored = [_under(monitor, *model) for model in models]
        with self._db.transaction() as sql:
            sql.execute("DELETE FROM models; DELETE FROM classes")
            for model_id, (name, sha256, card, labels, _) in enumerate(self._stored, 1):
                row = [model_id, name, sha256, card.notice, card.model_dump_json(), monitor.model_dump_json()]
                sql.execute("INSERT INTO models VALUES (?, ?, ?, ?, ?, ?)", row)
                misses, leaks = (rates[labels.of_class] for rates in error_rates(card, labels))
                classes = [
                    {"class_index": index, **c.model_dump(), "miss_sd": misses[index], "leak_sd": leaks[index]}
                    for index, c in enumerate(labels.classes)
                ]
                sql.register("incoming", pa.Table.from_pylist(classes))
                sql.execute("INSERT INTO classes SELECT ?, * FROM incoming", [model_id])
            if monitor != self.monitor:
                for (tow_id,) in self._db.rows("UPDATE tow_folders SET stale = true RETURNING tow_id"):
                    self._db.outdated.mark(tow_id)
            # What one model could not score, another may.
            sql.execute("UPDATE failures SET size_bytes = -1, modified_ns = 0")
        self.monitor = monitor


def _under_config(monitor: Monitor, card: ModelCard) -> list[ModelClass]:
    changes = {name: {"label": label, "living": living} for name, (label, living) in monitor.classes.items()}
    return [c.model_copy(update=changes.get(c.name)) for c in card.classes]


def _under(monitor: Monitor, name: str, sha256: str, card: ModelCard) -> StoredModel:
    classes = _under_config(monitor, card)
    groups = {
        group: [c.name for c in classes if {c.name, c.label} & {*members}] for group, members in monitor.groups.items()
    }
    pairs = zip(regroup(classes, groups, None), filters_of(card, monitor.filters), strict=True)
    classes = [c.model_copy(update={"filter": least}) for c, least in pairs]
    return StoredModel(name, sha256, card, Labels(classes), PAPER_LAW if monitor.shift.law == "paper" else card.law)


def check_classes(sql: DuckDBPyConnection, path: Path, model: Model) -> bool:
    """Refuse a model with other classes than the stored results have. False if there are none yet."""
    found, new = sql.execute(_CLASSES_IN_USE).fetchall(), [c.name for c in model.card.classes]
    for name, old in (row for row in found if row[1] != new):
        changes = _listed("lacks", [c for c in old if c not in new]) + _listed("adds", [c for c in new if c not in old])
        raise PlankwatchError(
            f"{path} holds results of the model {name}, and {model.name} "
            f"{' and '.join(changes) or 'has its classes in another order'}. Their counts cannot be mixed. "
            "Use a model with the same classes, `plankwatch reclassify`, or a new --db."
        )
    return bool(found)


def _listed(verb: str, names: Sequence[str]) -> list[str]:
    more = f" ({len(names) - 3} more)" if len(names) > 3 else ""
    return [f"{verb} {', '.join(names[:3])}{more}"] if names else []
