"""A zip for EcoTaxa's importer, which takes no TIFF, and reads a table without a byte-order mark as Latin-1."""

import io
import re
import tempfile
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from plankwatch.classify.devices import usable_cores
from plankwatch.errors import PlankwatchError, UnusableImageError
from plankwatch.read.decode import open_picture
from plankwatch.read.ecotaxa_labels import tow_key
from plankwatch.store.sources import moved
from plankwatch.tables import csv_writer
from plankwatch_exporters.job import Job, Row

MOST_ROIS = 500_000  # A zip's directory is held in memory.
_LONGEST_TEXT = 250
_NUMBERS = {
    "object_lat": "latitude",
    "object_lon": "longitude",
    "object_depth_min": "depth_m",
    "object_depth_max": "depth_m",
    "object_probability": "probability",
    "object_accepted": "accepted",
    "object_leg": "leg",
    "object_temperature_c": "temperature_c",
    "object_salinity": "salinity",
    **{f"object_{name}": name for name in ("length_px", "area_px", "length_mm", "area_mm2", "diameter_mm")},
    "acq_frame_volume_ml": "frame_volume_ml",
    "sample_volume_m3": "volume_m3",
}
_TEXTS = (
    *("img_file_name", "object_id", "object_date", "object_time", "object_annotation_status"),
    *("object_annotation_category", "object_annotation_person_name", "object_model_label", "object_excluded"),
    *("sample_id", "sample_cruise", "sample_tow", "acq_id", "acq_instrument"),
    *("process_id", "process_software", "process_model", "process_filter_set", "process_notice"),
)


def write(job: Job, path: Path) -> str:
    if (total := job.rows("count_rois")[0]["n"]) > MOST_ROIS:
        raise PlankwatchError(
            f"{total:,} ROIs are over the limit of {MOST_ROIS:,} for one zip. Choose with --tow, --label or --since."
        )
    [(identity,)] = job.sql.execute("SELECT identity::VARCHAR FROM bookkeeping").fetchall()
    tows, folders, written = {tow["tow"]: tow for tow in job.tows}, job.folders, 0
    with (
        zipfile.ZipFile(path, "w") as archive,
        tempfile.TemporaryDirectory(dir=path.parent) as scratch,
        ThreadPoolExecutor(usable_cores()) as threads,
    ):
        with (table := Path(scratch, "ecotaxa_plankwatch.tsv")).open("w", encoding="utf-8-sig", newline="") as file:
            write_row = csv_writer(file, [*_TEXTS, *_NUMBERS], "\t")
            write_row(["[t]"] * len(_TEXTS) + ["[f]"] * len(_NUMBERS))
            for rows in (
                batch.slice(i, 256).to_pylist() for batch in job.roi_batches() for i in range(0, len(batch), 256)
            ):
                pictures = threads.map(_png, (moved(row["path"], folders[row["tow"]]) for row in rows))
                for row, png in zip(rows, pictures, strict=True):
                    if png:
                        row |= {key: tows[row["tow"]][key] for key in ("frame_volume_ml", "volume_m3")}
                        texts = [
                            (text or "")[:_LONGEST_TEXT] for text in _texts(job, row, tow_key(identity, row["tow"]))
                        ]
                        write_row(
                            [*texts, *(None if row[key] is None else float(row[key]) for key in _NUMBERS.values())]
                        )
                        archive.writestr(texts[0], png)
                        written += 1
        archive.write(table, table.name, zipfile.ZIP_DEFLATED)
        archive.writestr("plankwatch.json", job.provenance_text())
    if not total:
        raise job.nothing("ROIs")
    if written < total:
        raise PlankwatchError(
            f"{total - written:,} of the {total:,} files are gone or unreadable, so nothing was written. "
            "Give --rois where they are now, or choose others."
        )
    return f"{written:,} ROIs"


def _texts(job: Job, row: Row, key: str) -> list[str | None]:
    """Under `_TEXTS`. An id must be new to the whole project, so it names the cruise and the tow."""
    sample = "_".join(re.sub(r"[^A-Za-z0-9]+", "-", name)[:40].strip("-") or "x" for name in (job.cruise, row["tow"]))
    sample += f"_{key}"
    name = "_".join([sample, *row["path"].rsplit("/", 3)[1:]])
    annotation = (
        ("validated", row["reviewed_label"], row["reviewer"])
        if row["reviewed_label"]
        else ("predicted", row["label"], "")
    )
    return [
        *(f"{sample}/{name}.png", name, f"{row['captured_at']:%Y%m%d}", f"{row['captured_at']:%H%M%S}", *annotation),
        *(row["label"], row["excluded"], sample, job.cruise, row["tow"], f"acq_{sample}", "VPR", f"process_{sample}"),
        *(job.provenance["software"], row["model"], job.provenance["filter_set"], row["notice"]),
    ]


def _png(path: Path) -> bytes | None:
    try:
        open_picture(path).save(png := io.BytesIO(), "PNG", compress_level=1)
    except UnusableImageError:
        return None
    return png.getvalue()
