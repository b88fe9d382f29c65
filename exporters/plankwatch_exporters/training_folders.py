"""Reviewed ROIs as class folders, ready for `plankwatch train`."""

import shutil
from pathlib import Path

from plankwatch.errors import PlankwatchError
from plankwatch.store.sources import moved
from plankwatch_exporters.job import Job, safe_name


def write(job: Job, path: Path) -> str:
    """Copies each file to CLASS/DAY/TOW/, so that training can split by day."""
    if not (reviews := job.rows("export_reviews")):
        raise job.nothing("reviewed ROIs")
    written = 0
    for row in reviews:
        if (file := moved(row["path"], job.folders[row["tow"]])).is_file() and not file.is_symlink():
            (folder := path / safe_name(row["label"]) / f"{row['captured_at']:%Y-%m-%d}" / safe_name(row["tow"])).mkdir(
                parents=True, exist_ok=True
            )
            shutil.copy2(file, folder / ".".join(file.parts[-3:]))
            written += 1
    if not written:
        raise PlankwatchError(f"None of the reviewed files is there, such as {file}. Give --rois where they are now.")
    if written < len(reviews):
        job.say(f"Left out {len(reviews) - written:,} ROIs whose files are gone, or are links.")
    return f"{written:,} ROIs"
