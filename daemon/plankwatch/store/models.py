"""The models that a database has results of. They all have the same classes."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
from duckdb import DuckDBPyConnection
from pydantic import BaseModel

from plankwatch.classify.calibration import OWN_FILTERS, error_rates, filters_of
from plankwatch.classify.card import ModelCard
from plankwatch.classify.classes import Labels
from plankwatch.classify.model import Model
from plankwatch.config import ShiftSettings
from plankwatch.errors import PlankwatchError
from plankwatch.science.shift import PAPER_LAW, ThresholdLaw
from plankwatch.store.database import Database

_CLASSES_IN_USE = """
    SELECT models.name, list(classes.name ORDER BY class_index) FROM models JOIN classes USING (model_id)
    WHERE model_id = (SELECT max(model_id) FROM tow_folders) GROUP BY ALL
"""


class Monitor(BaseModel, frozen=True):
    """The settings that the derived tables depend on."""

    shift: ShiftSettings = ShiftSettings()
    classes: list[tuple[str, bool]] | None = None  # each one's label, and whether it is living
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
            models = [stored[:3] for stored in self._stored if check_classes(sql, self._db.path, model)]
        hashes = [sha256 for _, sha256, _ in models]
        if model.sha256 not in hashes:
            models.append((model.name, model.sha256, model.card))
        self.model_id = [*hashes, model.sha256].index(model.sha256) + 1
        classes = [(c.label, c.living) for c in labels.classes]
        self._change(Monitor(shift=shift, classes=classes, filters=filters or self.monitor.filters), models)

    def refilter(self, filters: str) -> None:
        self._change(self.monitor.model_copy(update={"filters": filters}), [stored[:3] for stored in self._stored])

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


def _under(monitor: Monitor, name: str, sha256: str, card: ModelCard) -> StoredModel:
    groups = monitor.classes or [(c.label, c.living) for c in card.classes]
    classes = [
        own.model_copy(update={"label": label, "living": living, "filter": least})
        for own, (label, living), least in zip(card.classes, groups, filters_of(card, monitor.filters), strict=True)
    ]
    return StoredModel(name, sha256, card, Labels(classes), PAPER_LAW if monitor.shift.law == "paper" else card.law)


def check_classes(sql: DuckDBPyConnection, path: Path, model: Model) -> bool:
    """Refuse a model with other classes than the stored results have. False if there are none yet."""
    if not (found := sql.execute(_CLASSES_IN_USE).fetchall()):
        return False
    [(name, old)], new = found, [c.name for c in model.card.classes]
    if old != new:
        changes = _listed("lacks", [c for c in old if c not in new]) + _listed("adds", [c for c in new if c not in old])
        raise PlankwatchError(
            f"{path} holds results of the model {name}, and {model.name} "
            f"{' and '.join(changes) or 'has its classes in another order'}. Their counts cannot be mixed. "
            "Use a model with the same classes, or a new --db."
        )
    return True


def _listed(verb: str, names: Sequence[str]) -> list[str]:
    more = f" ({len(names) - 3} more)" if len(names) > 3 else ""
    return [f"{verb} {', '.join(names[:3])}{more}"] if names else []
