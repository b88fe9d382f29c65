"""Reviewed ROIs as class folders, ready for `plankwatch train`."""

import re
import shutil
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from urllib.parse import quote

from plankwatch.errors import PlankwatchError
from plankwatch.files import draft_of
from plankwatch.store.backup import open_any_time

_REVIEWS = "SELECT path, tow, label, strftime(captured_at, '%Y-%m-%d') FROM reviews ORDER BY path"
_UNSAFE = re.compile(r'[<>:"/\\|?*%]|^\.|\.$')


def export_training_folders(database: Path, output: Path, say: Callable[[str], None]) -> Counter[str]:
    """Copies each file to CLASS/DAY/TOW/, so that training can split by day. Returns the count of each class."""
    with open_any_time(database) as sql:
        if not (rows := sql.execute(_REVIEWS).fetchall()):
            raise PlankwatchError(f"{database} has no reviewed ROIs. Review some on the daemon's page first.")
    counts: Counter[str] = Counter()
    with draft_of(output, is_folder=True) as draft:
        for path, tow, label, day in rows:
            if not Path(path).is_file() or Path(path).is_symlink():
                continue
            (folder := draft / _safe(label) / day / _safe(tow)).mkdir(parents=True, exist_ok=True)
            shutil.copy2(path, folder / ".".join(Path(path).parts[-3:]))
            counts[label] += 1
        if not counts:
            raise PlankwatchError(f"None of the reviewed files is there, such as {rows[0][0]}. Is the share mounted?")
    if missing := len(rows) - counts.total():
        say(f"Left out {missing:,} ROIs whose files are gone, or are links.")
    return counts


def _safe(name: str) -> str:
    """A reviewer's text as one folder's name, on any system."""
    return _UNSAFE.sub(lambda match: quote(match[0], safe="").replace(".", "%2E"), name)
