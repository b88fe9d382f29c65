"""Visual Plankton's `autoid` folder, which vprr reads too: for each class and hour, a list of Windows paths."""

from collections import defaultdict
from pathlib import Path

from plankwatch_exporters.job import Job, safe_name


def write(job: Job, path: Path) -> str:
    """A reviewed ROI is listed under the reviewer's name for it."""
    path.mkdir()
    written = 0
    for batch in job.roi_batches():
        lists = defaultdict(list)
        for file, label, reviewed in zip(
            *(batch[name].to_pylist() for name in ("path", "label", "reviewed_label")), strict=True
        ):
            _, day, hour, _ = file.lower().rsplit("/", 3)
            lists[reviewed or label, int(day[1:]), int(hour[1:])].append(file.replace("/", "\\"))
        for (label, day_number, hour_number), files in lists.items():
            (folder := path / safe_name(label) / "aid").mkdir(parents=True, exist_ok=True)
            with (folder / f"plankwatchaid.d{day_number:03}.h{hour_number:02}").open(
                "a", encoding="utf-8", newline="\n"
            ) as aid:
                aid.writelines(f"{file.replace(' ', '_')} \n" for file in files)  # vprr splits lines at blanks.
        written += len(batch)
    # vprr takes every entry here for a class, but not a hidden one.
    (path / ".plankwatch.json").write_text(job.provenance_text())
    return f"{written:,} ROIs"
