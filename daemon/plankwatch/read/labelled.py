"""Labelled images from class folders, a table of paths and labels, or an EcoTaxa export."""

import os
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from plankwatch.autodeck.names import IMAGE_SUFFIXES
from plankwatch.errors import PlankwatchError
from plankwatch.read.folders import DATE, list_labelled
from plankwatch.read.sheets import read_sheet, tidy, unpacked

_COLUMNS = {
    "path": ("path", "file", "img_file_name", "filename", "filepath", "image", "image_path", "image_file"),
    "label": ("label", "class", "object_annotation_category", "category", "taxon", "class_name", "label_name"),
    "day": ("day", "date", "object_date"),
    "cruise": ("cruise", "sample_cruise", "expedition"),
    "status": ("object_annotation_status",),
    "object": ("object_id",),
}
_NO_LABEL = ("", "NA", "N/A", "#N/A", "NaN", "nan", "NULL")
_TIME_OF_DAY = re.compile(r"[ T,]+\d\d?:\d\d.*")
_AUTODECK_DAY = re.compile(r"(?<![a-z])d(\d{1,3})[._/-]?h\d{1,2}(?!\d)", re.IGNORECASE)
_MICROSECONDS = re.compile(r"(?<!\d)(1\d{9})\d{6}(?!\d)")  # since 1970, as the Scripps Plankton Camera names files


class Labelled(NamedTuple):
    path: Path
    label: str
    day: str  # empty where it is not known
    cruise: str


@contextmanager
def open_labelled(
    source: Path, say: Callable[[str], None], known: Collection[str] = (), class_level: int | None = None
) -> Iterator[list[Labelled]]:
    """The images of a folder, a table or a zip file. Those of a zip file exist only inside the block."""
    with unpacked(source) as root:
        tables = [root] if root.is_file() else sorted(root.glob("**/ecotaxa*.t[sx][vt]"))
        if tables:
            if root.is_dir():
                say(f"{source} is an EcoTaxa export, so its labels are those in {tables[0].name} and any like it.")
            images = [image for table in tables for image in _read_table(table, say)]
            if not images:
                raise PlankwatchError(f"{source} names no image with a label, or with a validated one.")
            yield images
        else:
            yield [_from_folders(root, *pair) for pair in list_labelled(root, known, class_level).items()]


def rename_classes(images: Sequence[Labelled], merges: Mapping[str, Sequence[str]]) -> list[Labelled]:
    """Give the classes in each of the values the name of its key."""
    new_name = {old: new for new, olds in merges.items() for old in olds}
    if twice := [old for old, count in Counter(o for olds in merges.values() for o in olds).items() if count > 1]:
        raise PlankwatchError(f"The class {twice[0]!r} is merged twice. Give it one new name.")
    return [image._replace(label=new_name.get(image.label, image.label)) for image in images]


def day_in(text: str) -> str:
    """The day that a path shows: microseconds since 1970, a date, or Autodeck's day and hour. Else empty."""
    if match := _MICROSECONDS.search(text):
        return datetime.fromtimestamp(int(match[1]), UTC).date().isoformat()
    if match := DATE.search(text):
        return f"{match['year']}-{match['month']}-{match['day']}"
    if match := _AUTODECK_DAY.search(text):
        return f"d{int(match[1]):03}"
    return ""


def _from_folders(root: Path, path: Path, label: str) -> Labelled:
    relative = path.relative_to(root)
    top = tidy(relative.parts[0])
    return Labelled(path, label, day_in(relative.as_posix()), "" if top == label else top)


def _read_table(table: Path, say: Callable[[str], None]) -> Iterator[Labelled]:
    if table.name.lower().endswith(IMAGE_SUFFIXES):
        raise PlankwatchError(f"{table} is one image. Name class folders, a table of paths and labels, or a zip file.")
    left_out: Counter[str] = Counter()
    objects = set()
    for _, row in read_sheet(table, _COLUMNS, ("path", "label")):
        if row["path"] == "[t]":  # EcoTaxa's row of column types
            continue
        if row["label"] in _NO_LABEL or not row["path"]:
            left_out["have no label or no path"] += 1
        elif row["status"].lower() not in ("", "v", "validated"):
            left_out[f"are not validated, but {row['status']!r}"] += 1
        elif row["object"] in objects:
            left_out["are further images of an object"] += 1
        else:
            if row["object"]:
                objects.add(row["object"])
            name = row["path"].replace("\\", "/")
            day = day_in(row["day"]) or _TIME_OF_DAY.sub("", row["day"]) or day_in(name)
            yield Labelled(_as_spelt_on_disk(table.parent, name), row["label"], day, row["cruise"])
    for reason, count in left_out.items():
        say(f"Left out {count:,} rows of {table.name} that {reason}.")


def _as_spelt_on_disk(folder: Path, name: str) -> Path:
    spellings = (folder / unicodedata.normalize(form, name) for form in ("NFC", "NFD"))
    return next(filter(os.path.exists, spellings), folder / name)
