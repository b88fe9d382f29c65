"""Bins with all their classes, for formats that have a column or a record for each class."""

from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

from plankwatch_exporters.job import Job, Row

_KEYS = {"profile": ("leg", "depth_m"), "series": ("bin_start",), "transect": ("distance_km",), "totals": ()}


class Bin(NamedTuple):
    water: Row  # any of its rows, for the columns that they share
    classes: dict[str, Row]


def bins_of(job: Job, query: str, *, placed: bool) -> Iterator[Bin]:
    """Those with a volume and, if `placed`, a position. The user is told of the others."""
    rows = (
        row
        for batch in job.bin_batches(query)
        for i in range(0, len(batch), 4096)
        for row in batch.slice(i, 4096).to_pylist()
    )
    given = left_out = 0
    for _, group in groupby(rows, lambda row: [row[key] for key in ("tow", *_KEYS[query])]):
        classes = {row["label"]: row for row in group}
        water = next(iter(classes.values()))
        if water["volume_m3"] and (water["latitude"] is not None or not placed):
            given += 1
            yield Bin(water, classes)
        else:
            left_out += 1
    needed = "a sampled volume and a position" if placed else "a sampled volume"
    if not given:
        depth = "a depth, " if query == "profile" else ""
        raise job.nothing(f"bins with {depth}{needed} (`plankwatch correct` adds these)")
    if left_out:
        job.say(f"Left out {left_out:,} of {given + left_out:,} bins, which lack {needed.replace(' and ', ' or ')}.")
