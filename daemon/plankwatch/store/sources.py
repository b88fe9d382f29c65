"""Where a stored tow's files are now, which after a cruise is seldom where the daemon saw them."""

import os
from pathlib import Path

from duckdb import DuckDBPyConnection

from plankwatch.autodeck.tree import tow_names, walk
from plankwatch.errors import PlankwatchError

_SOME_FILES = """
    SELECT tow, source, list(within_tow || '/' || name)
    FROM (SELECT folder_id, unnest([min(name), max(name)]) AS name FROM results GROUP BY folder_id)
    JOIN hour_folders USING (folder_id) JOIN tow_folders USING (tow_id)
    GROUP BY ALL
"""


def locate_tows(sql: DuckDBPyConnection, rois: Path | None) -> dict[str, Path]:
    """Each tow's folder: the one below `rois` that has most of its files, or else the one in the database."""
    if rois and not rois.is_dir():
        raise PlankwatchError(f"{rois} is not a folder. Name the cruise, `rois` or tow folder.")
    folders = sorted({place.tow for place in walk(rois.resolve()).changed_ns}) if rois else []
    found = {}
    for tow, source, files in sql.execute(_SOME_FILES).fetchall():
        fits = [
            (
                sum(os.path.exists(f"{folder}/{file}") for file in files),
                tow_names(folder)[0] == tow_names(source)[0],
                folder,
            )
            for folder in folders
        ]
        present, _, folder = max(fits, default=(0, False, source))
        found[tow] = Path(folder if present else source)
    return found


def moved(path: str, folder: Path) -> Path:
    """A path from the views, below its tow's present folder."""
    return folder.joinpath(*path.rsplit("/", 3)[1:])
