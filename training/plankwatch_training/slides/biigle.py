"""BIIGLE's CSV report of image annotations, which has one row for each label on an object."""

import json
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from plankwatch.errors import PlankwatchError
from plankwatch.read.sheets import read_sheet, tidy, unpacked
from plankwatch_training.progress import Say

_NEEDED = ("annotation_id", "label_name", "filename", "shape_name", "points")
_COLUMNS = {name: (name,) for name in (*_NEEDED, "user_id", "firstname", "lastname")}
_COUNTS = {"point": 2, "circle": 3, "rectangle": 8, "ellipse": 8}  # of numbers
_LEAST_COUNTS = {"linestring": 4, "polygon": 6}


class Annotation(NamedTuple):
    number: int
    slide: str
    label: str
    shape: str  # in lower case
    points: NDArray[np.float64]  # x, y, x, y… in pixels. A circle has x, y and its radius.


def read_report(report: Path, annotator: str | None, say: Say) -> list[Annotation]:
    """One annotation for each object. Where its labels differ, `annotator`'s counts, or else it is left out."""
    objects: dict[int, Annotation] = {}
    votes = defaultdict(list)
    people = set()
    wanted = tidy(annotator or "").casefold()
    for annotation, row in _read_rows(report):
        objects[annotation.number] = annotation
        people.add(name := f"{row['firstname']} {row['lastname']}".strip())
        is_senior = wanted and wanted in (name.casefold(), row["lastname"].casefold(), row["user_id"])
        votes[annotation.number].append((annotation.label, name if is_senior else None))
    if not objects:
        raise PlankwatchError(f"{report} holds no annotations.")
    seniors = {name for labels in votes.values() for _, name in labels} - {None}
    if wanted and len(seniors) != 1:
        raise PlankwatchError(
            f"{annotator!r} is not exactly one of the annotators: {', '.join(sorted(people - {''}))}."
        )

    settled, unsettled = [], []
    for number, annotation in sorted(objects.items()):
        labels = {label for label, senior in votes[number] if senior is not None} or {
            label for label, _ in votes[number]
        }
        if len(labels) == 1:
            settled.append(annotation._replace(label=labels.pop()))
        else:
            unsettled.append(f"{number} ({' or '.join(sorted(labels))})")
    if unsettled:
        hint = f"{annotator} did not settle" if annotator else "differ (settle them with --annotator)"
        say(f"Left out {len(unsettled):,} annotations whose labels {hint}: {', '.join(unsettled)}.")
    return settled


def _read_rows(report: Path) -> Iterator[tuple[Annotation, dict[str, str]]]:
    with unpacked(report) as root:
        for table in [root] if not root.is_dir() else sorted(root.rglob("*.csv")):
            for line, row in read_sheet(table, _COLUMNS, _NEEDED):
                try:
                    yield _annotation(row), row
                except (ValueError, TypeError) as error:
                    raise PlankwatchError(f"{table.name}, line {line}: {error}.") from error


def _annotation(row: dict[str, str]) -> Annotation:
    if missing := [name for name in _NEEDED if not row[name]]:
        raise ValueError(f"{missing[0]} is empty")
    shape = row["shape_name"].lower()
    if shape not in _COUNTS | _LEAST_COUNTS:
        raise ValueError(f"{row['shape_name']!r} is not a shape of an image annotation")
    if not (number := row["annotation_id"].removesuffix(".0")).isdecimal():
        raise ValueError(f"the annotation_id {row['annotation_id']!r} is not a plain whole number")
    try:
        points = np.array(json.loads(row["points"]), np.float64)
    except ValueError:
        raise ValueError("its points are not a list of numbers") from None
    if points.ndim != 1:
        raise ValueError("its points are not one flat list. Video reports cannot be used")
    fits = len(points) == _COUNTS[shape] if shape in _COUNTS else len(points) >= _LEAST_COUNTS[shape]
    if not fits or not np.isfinite(points).all() or (shape != "circle" and len(points) % 2):
        raise ValueError(f"these {len(points)} numbers do not make a {row['shape_name']}")
    return Annotation(int(number), row["filename"], row["label_name"], shape, points)
