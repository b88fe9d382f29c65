"""Tables of text as people and programs save them, loose or in a zip file."""

import csv
import re
import tempfile
import unicodedata
import zipfile
import zlib
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import TextIO

from plankwatch.errors import PlankwatchError

Columns = Mapping[str, Sequence[str]]  # each column's possible names, the best first
_DELIMITERS = "\t;,|"
_HEADER_LINES = 100
csv.field_size_limit(50_000_000)  # An outline with many corners is one cell.


@contextmanager
def unpacked(source: Path) -> Iterator[Path]:
    """`source` itself, or a temporary folder with its contents if it is a zip file."""
    if source.suffix.lower() != ".zip" or source.is_dir():
        yield source
        return
    with tempfile.TemporaryDirectory(prefix=f"{source.stem}.") as folder:
        try:
            with zipfile.ZipFile(source) as archive:
                archive.extractall(folder, [name for name in archive.namelist() if not name.startswith("__MACOSX")])
        except (zipfile.BadZipFile, zlib.error, RuntimeError, EOFError) as error:
            raise PlankwatchError(f"Cannot unpack {source}: {error}.") from error
        inside = list(Path(folder).iterdir())
        yield inside[0] if len(inside) == 1 and inside[0].is_dir() else Path(folder)


@contextmanager
def open_text(path: Path) -> Iterator[TextIO]:
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            yield file
    except UnicodeDecodeError as error:
        raise PlankwatchError(f"{path} is not UTF-8 text. Save it as text or CSV in UTF-8.") from error


def read_sheet(path: Path, columns: Columns, needed: Collection[str]) -> Iterator[tuple[int, dict[str, str]]]:
    """Each row's line number and its cells under the keys of `columns`. A missing column gives empty cells."""
    try:
        with open_text(path) as file:
            head = list(islice(file, _HEADER_LINES))
            above, delimiter, places = _find_header(path, head, columns, needed)
            file.seek(0)
            rows = csv.reader(islice(file, above, None), delimiter=delimiter, skipinitialspace=True)
            header = next(rows)
            for row in rows:
                line = above + rows.line_num
                cells = {key: tidy(row[place]) if place < len(row) else "" for key, place in places.items()}
                is_remark = row and row[0].startswith("#") and not any(row[1:])
                if is_remark or row == header or not any(cells.values()):
                    continue
                if any(cell.strip() for cell in row[len(header) :]):
                    raise PlankwatchError(
                        f"{path}, line {line}: there are {len(row)} cells under {len(header)} columns. "
                        f"Put quotes around a cell that holds {delimiter!r}."
                    )
                yield line, dict.fromkeys(columns, "") | cells
    except csv.Error as error:
        raise PlankwatchError(f"{path} is not a readable table: {error}.") from error


def tidy(text: str) -> str:
    """One spelling for a name: macOS writes accents differently from other systems."""
    return unicodedata.normalize("NFC", text.strip())


def _find_header(
    path: Path, head: Sequence[str], columns: Columns, needed: Collection[str]
) -> tuple[int, str, dict[str, int]]:
    for above, line in enumerate(head):
        for delimiter in _DELIMITERS:
            names = [_plain(name) for name in next(csv.reader([line], delimiter=delimiter), [])]
            found = {key: [name for name in map(_plain, choices) if name in names] for key, choices in columns.items()}
            if all(found[key] for key in needed):
                if twice := next((own[0] for own in found.values() if own and names.count(own[0]) > 1), None):
                    raise PlankwatchError(f"{path} has two columns named {twice!r}. Rename one.")
                return above, delimiter, {key: names.index(own[0]) for key, own in found.items() if own}
    wanted = "; ".join(" or ".join(columns[key][:3]) for key in needed)
    raise PlankwatchError(f"{path} has no header row with these columns: {wanted}.")


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name.lower())
