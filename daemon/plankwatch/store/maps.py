"""Whether a tow's filtered predictions show each class where validation does (Plonus et al. 2021)."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from plankwatch.autodeck.names import parse_roi_name
from plankwatch.errors import PlankwatchError
from plankwatch.read.labelled import open_labelled
from plankwatch.science.dutilleul import modified_t_test
from plankwatch.store.backup import readable
from plankwatch.store.connections import open_for_reading

_DEGREES, _LEAST_BINS, _MOST_BINS = 0.01, 10, 20_000
_ROIS = """
    SELECT path, rois.label, accepted, depth_m, latitude, longitude, CASE WHEN sampled THEN reviews.label END AS truth
    FROM rois LEFT JOIN reviews USING (path, tow)
    WHERE tow = ? AND excluded IS NULL AND depth_m IS NOT NULL AND latitude IS NOT NULL
"""
_CLASSES = "SELECT DISTINCT name, label FROM tow_models JOIN classes USING (model_id) WHERE tow = ? ORDER BY ALL"


class Agreement(NamedTuple):
    """With p under 0.05 and a positive r, the predicted distribution stands for the validated one."""

    label: str
    validated: int
    predicted: int
    recall: float | None
    bins: int
    r: float | None
    effective_bins: float | None
    p: float | None


def compare_maps(database: Path, tow: str, images: Path | None, say: Callable[[str], None]) -> list[Agreement]:
    """The truth is the tow's random sample, or `images`: its ROIs, sorted. Bins are 1 m by 0.01° along the track."""
    with readable(database) as file, open_for_reading(file) as sql:
        if not (label_of := dict(sql.execute(_CLASSES, [tow]).fetchall())):
            tows = [name for (name,) in sql.execute("SELECT tow FROM tow_folders ORDER BY tow_id").fetchall()]
            raise PlankwatchError(f"{database} has no tow {tow}. It has: {', '.join(tows) or 'none'}.")
        rois: pa.Table = sql.sql(_ROIS, params=[tow]).to_arrow_table()
    truth = _sorted_labels(rois, images, label_of, say) if images else rois["truth"].to_pylist()
    rois, truth = rois.filter(pa.array([bool(t) for t in truth], pa.bool_())), [label_of.get(t, t) for t in truth if t]
    if not truth:
        raise PlankwatchError(
            f"{tow} has no validated ROI with a depth and a position. Review a random sample, or give --images."
        )
    latitude, longitude = rois["latitude"].to_numpy(), np.unwrap(rois["longitude"].to_numpy(), period=360)
    along = latitude if np.ptp(latitude) >= np.ptp(longitude) * np.cos(np.radians(latitude.mean())) else longitude
    cells = np.floor(np.column_stack([along / _DEGREES, rois["depth_m"].to_numpy()]))
    places, of_roi = np.unique(cells, axis=0, return_inverse=True)
    if not _LEAST_BINS <= len(places) <= _MOST_BINS:
        raise PlankwatchError(
            f"The validated ROIs lie in {len(places):,} bins; the test takes {_LEAST_BINS} to {_MOST_BINS:,}."
        )

    labels = np.array(sorted(set(label_of.values())))
    true = np.array(truth)[:, None] == labels
    predicted = (rois["label"].to_numpy()[:, None] == labels) & rois["accepted"].to_numpy()[:, None]
    maps = np.zeros((2, len(places), len(labels)))
    for counts, marks in zip(maps, (predicted, true), strict=True):
        np.add.at(counts, of_roi, marks)
    with np.errstate(invalid="ignore"):
        figures = np.array(
            [(true & predicted).sum(axis=0) / true.sum(axis=0), *modified_t_test(maps[0], maps[1], places)]
        )
    return [
        Agreement._make(
            [str(label), int(true[:, i].sum()), int(predicted[:, i].sum()), known[0], len(places), *known[1:]]
        )
        for i, label in enumerate(labels)
        if maps[:, :, i].any() and (known := [None if np.isnan(v) else float(v) for v in figures[:, i]])
    ]


def _sorted_labels(rois: pa.Table, images: Path, known: dict[str, str], say: Callable[[str], None]) -> list[str | None]:
    """A ROI is known by the time in its name. One that recurs on another day of the tow, or in two classes, is not."""
    with open_labelled(images, say, [*known, *known.values()]) as labelled:
        found: dict[object, str | None] = {}
        for image in labelled:
            if roi := parse_roi_name(image.path.name):
                found[roi] = image.label if found.get(roi, image.label) == image.label else None
    names = [parse_roi_name(path.rpartition("/")[2]) for path in rois["path"].to_pylist()]
    seen = set()
    for name in names:
        if name in seen:
            found.pop(name, None)
        seen.add(name)
    truth = [found.get(name) for name in names]
    say(f"{sum(map(bool, truth)):,} of the {len(labelled):,} images are ROIs of this tow with a depth and a position.")
    return truth
