"""The models that a database has results of. They all have the same classes."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
from duckdb import DuckDBPyConnection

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


class StoredModel(NamedTuple):
    name: str
    sha256: str
    card: ModelCard
    labels: Labels  # its own filters and training counts, under the present groups
    law: ThresholdLaw


class Models:
    """Enters the model in use. If the settings that shifts depend on have changed, every tow becomes stale."""

    def __init__(self, database: Database, model: Model, labels: Labels, shift: ShiftSettings) -> None:
        self._db = database
        with database.snapshot() as sql:
            rows = sql.execute("SELECT model_id, name, sha256, card, monitor FROM models ORDER BY model_id").fetchall()
            has_results = check_classes(sql, database.path, model)
        self.by_id = {
            model_id: _stored(name, sha256, ModelCard.model_validate_json(card), labels, shift)
            for model_id, name, sha256, card, _ in (rows if has_results else [])
        }
        known = (model_id for model_id, stored in self.by_id.items() if stored.sha256 == model.sha256)
        self.model_id = next(known, len(self.by_id) + 1)
        self.by_id[self.model_id] = _stored(model.name, model.sha256, model.card, labels, shift)
        monitor = json.dumps(shift.model_dump() | {"classes": [(c.label, c.living) for c in labels.classes]})
        wanted = [(model_id, stored.sha256, monitor) for model_id, stored in self.by_id.items()]
        if wanted != [(row[0], row[2], row[4]) for row in rows]:
            self._save(monitor, is_stale=any(row[4] != monitor for row in rows))

    def of_tow(self, model_id: int | None) -> StoredModel:
        """A tow with no ROIs yet has the model in use."""
        return self.by_id[model_id or self.model_id]

    def _save(self, monitor: str, *, is_stale: bool) -> None:
        with self._db.transaction() as sql:
            sql.execute("DELETE FROM models; DELETE FROM classes")
            for model_id, (name, sha256, card, labels, _) in self.by_id.items():
                row = [model_id, name, sha256, card.notice, card.model_dump_json(), monitor]
                sql.execute("INSERT INTO models VALUES (?, ?, ?, ?, ?, ?)", row)
                classes = [{"class_index": index, **c.model_dump()} for index, c in enumerate(labels.classes)]
                sql.register("incoming", pa.Table.from_pylist(classes))
                sql.execute("INSERT INTO classes SELECT ?, * FROM incoming", [model_id])
            sql.execute("UPDATE tow_folders SET stale = true WHERE ?", [is_stale])
            # What one model could not score, another may.
            sql.execute("UPDATE failures SET size_bytes = -1, modified_ns = 0")


def _stored(name: str, sha256: str, card: ModelCard, present: Labels, shift: ShiftSettings) -> StoredModel:
    pairs = zip(card.classes, present.classes, strict=True)
    labels = Labels([own.model_copy(update={"label": now.label, "living": now.living}) for own, now in pairs])
    return StoredModel(name, sha256, card, labels, PAPER_LAW if shift.law == "paper" else card.law)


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
