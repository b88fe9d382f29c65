"""Classifies a stored cruise again with another model, which may have other classes.

New results wait in `earlier_results` until a tow is whole, and then change places with the old in one transaction.
So the views never mix models, an interruption costs one batch, and going back needs no files.
"""

import os
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from plankwatch.autodeck import clock
from plankwatch.classify.images import score_images
from plankwatch.classify.model import Model
from plankwatch.errors import PlankwatchError
from plankwatch.run.amend import stored_cruise
from plankwatch.store import fixed
from plankwatch.store.database import Database
from plankwatch.store.sources import locate_tows

_COMMIT_EVERY = 5000  # ROIs
_EXCHANGE = ("choose_replacements", "retire_results", "drop_results", "install_results", "drop_installed")


class Outcome(NamedTuple):
    tow: str
    classified: int  # in this run
    missing: int  # files that could not be used. With any, the tow keeps its model.


def reclassify(
    path: Path, model: Model, rois: Path | None, tow: str | None, say: Callable[[str], None]
) -> list[Outcome]:
    """`rois` is where the files are now, if they have moved."""
    outcomes = []
    with stored_cruise(path, say) as (database, models, _):
        with database.snapshot() as sql:
            folders = locate_tows(sql, rois)
        if tow is not None and tow not in folders:
            raise PlankwatchError(f"There is no tow {tow} with ROIs. The tows are: {', '.join(folders) or 'none'}.")
        model_id = models.add(model)
        for name in sorted(folders) if tow is None else [tow]:
            outcomes.append(outcome := _reclassify_tow(database, model, model_id, name, folders[name]))
            say(f"{name}: classified {outcome.classified:,} ROIs.")
    return outcomes


def _reclassify_tow(database: Database, model: Model, model_id: int, tow: str, source: Path) -> Outcome:
    classified = missing = 0
    with database.snapshot() as sql:
        hours = fixed.rows(sql, "hours_of_tow", tow=tow)
    for hour in hours:
        with database.snapshot() as sql:
            undone = fixed.columns(sql, "undone", folder_id=hour["folder_id"], model_id=model_id)
        paths = [source / hour["within_tow"] / name for name in undone["name"]]
        same = [path for path, size in zip(paths, undone["size_bytes"], strict=True) if _size(path) == size]
        done = sum(
            _store(database, model, model_id, hour["folder_id"], same[start : start + _COMMIT_EVERY])
            for start in range(0, len(same), _COMMIT_EVERY)
        )
        classified, missing = classified + done, missing + len(paths) - done
    if not missing:
        with database.transaction() as sql:
            for hour in hours:
                for step in _EXCHANGE:
                    fixed.rows(sql, step, model_id=model_id, **hour)
            for row in fixed.rows(sql, "set_tow_model", model_id=model_id, tow=tow):
                database.outdated.mark(row["tow_id"])
    return Outcome(tow, classified, missing)


def _store(database: Database, model: Model, model_id: int, folder_id: int, paths: list[Path]) -> int:
    if not (batches := list(score_images(paths, model, lambda _: None))):
        return 0
    scores, looks = (np.concatenate([getattr(batch, part) for batch in batches]) for part in ("scores", "measures"))
    new = {
        "name": [path.name for batch in batches for path in batch.paths],
        "class_index": scores.argmax(axis=1),
        "score": scores.max(axis=1),
        "scores": pa.FixedSizeListArray.from_arrays(scores.ravel(), scores.shape[1]),
        "light": looks[:, 0],
        "sharpness": looks[:, 1],
    }
    with database.transaction() as sql:
        sql.register("incoming", pa.table(new))
        fixed.rows(sql, "stage_results", folder_id=folder_id, model_id=model_id, now_ms=clock.now_ms())
    return len(scores)


def _size(path: Path) -> int | None:
    """Copying changes a file's time, so only its size can say that it is the same."""
    return os.path.getsize(path) if path.is_file() else None
