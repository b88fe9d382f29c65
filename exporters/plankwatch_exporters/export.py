"""Writes stored results in another tool's format, whole or not at all."""

import json
from collections.abc import Callable
from contextlib import ExitStack
from importlib import import_module
from pathlib import Path

from plankwatch.errors import PlankwatchError
from plankwatch.files import draft_of
from plankwatch.options import Bins
from plankwatch.store.backup import readable
from plankwatch.store.connections import open_for_reading
from plankwatch.store.selection import Selection
from plankwatch_exporters.job import Job

# Each format's module, which has `write(job, path)`, and its ending. A folder has none.
_FORMATS = {
    "csv": ("flat", ".csv"),
    "parquet": ("flat", ".parquet"),
    "ecotaxa": ("ecotaxa", ".zip"),
    "odv": ("odv", ".txt"),
    "netcdf": ("netcdf", ".nc"),
    "dwca": ("darwin_core", ".zip"),
    "aid": ("aid", ""),
    "folders": ("training_folders", ""),
    "report": ("report.page", ".html"),
}


def export(
    form: str,
    database: Path,
    output: Path,
    selection: Selection | None = None,
    *,
    bins: Bins | None = None,
    rois: Path | None = None,
    taxa: Path | None = None,
    overwrite: bool = False,
    say: Callable[[str], None] = print,
) -> str:
    """Returns what was written, in words. `rois` is where the files are now, and `taxa` a table of WoRMS names."""
    module, ending = _FORMATS[form]
    if bins and form not in ("csv", "parquet", "dwca"):
        raise PlankwatchError(f"--bins is for csv, parquet and dwca, not for {form}.")
    if overwrite and output.exists() and (not ending or output.suffix.lower() != ending):
        raise PlankwatchError(f"{output} is not a {ending or 'single'} file, so it is left alone. Choose another name.")
    with ExitStack() as opened:
        sql = opened.enter_context(open_for_reading(opened.enter_context(readable(database))))
        job = Job(sql, form, database.stem, selection or Selection(), bins, rois, taxa, say)
        if form == "csv":  # It has no room of its own for where it came from.
            about = opened.enter_context(draft_of(Path(f"{output}.json"), overwrite=overwrite))
            about.write_text(json.dumps(job.provenance, indent=2, ensure_ascii=False), encoding="utf-8")
        draft = opened.enter_context(draft_of(output, overwrite=overwrite, is_folder=not ending))
        written: str = import_module(f"{__package__}.{module}").write(job, draft)
    for notice in job.notices:
        say(notice)
    return written
