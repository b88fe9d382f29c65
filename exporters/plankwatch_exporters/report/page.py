"""The report's parts, in order."""

import base64
import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from html import escape
from pathlib import Path

from plankwatch.autodeck.clock import to_text
from plankwatch.errors import UnusableImageError
from plankwatch.publish.health import PICTURE_FAULTS
from plankwatch.read.decode import jpeg_of, open_picture
from plankwatch.science.steps import depth_step_m, time_step_s
from plankwatch.store import fixed
from plankwatch.store.sources import moved
from plankwatch_exporters.job import Job, Row
from plankwatch_exporters.markup import STYLE, image, plotting, table
from plankwatch_exporters.report import plots
from plankwatch_exporters.report.methods import describe_methods

MOST_PLOTTED_TOWS = 40  # Each takes two seconds and 400 kB.
_PLOTTED, _IN_GALLERY, _MOST_EVENTS = 5, 12, 100
_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_STYLE = """
h2 { margin-top: 3rem; border-top: 2px solid; padding-top: .5rem } .caution { color: #8f4300; font-weight: 600 }
.gallery img { width: 6rem; height: 6rem; object-fit: contain; background: #000; margin-right: .2rem }
.gallery td { vertical-align: middle }
"""


def write(job: Job, path: Path) -> str:
    title = escape(job.cruise + (f", tow {job.selection.tow}" if job.selection.tow else ""))
    with path.open("w", encoding="utf-8") as file, plotting():
        file.write(
            '<!doctype html>\n<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">'
            f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">'
            f"<title>{title}</title><style>{STYLE}{_STYLE}</style><h1>{title}</h1>\n"
        )
        file.writelines(f"{part}\n" for part in _parts(job))
    return f"a report of {len(job.tows):,} tow{'s' * (len(job.tows) != 1)}"


def _parts(job: Job) -> Iterator[str]:
    yield from (_paragraph(notice, "caution") for notice in job.notices)
    if not job.tows:
        yield _paragraph("No tow has been recorded.")
    extents = {tow["tow"]: job.rows("report_extent", tow=tow["tow"])[0] for tow in job.tows}
    columns = ("tow", "from (UTC)", "minutes", "ROIs", "litres", "legs", "km", "deepest (m)")
    yield table("tows", columns, (_summary(tow, extents[tow["tow"]]) for tow in job.tows))
    tracks = {}
    for tow, extent in extents.items():
        if extent["km"] is not None:
            tracks[tow] = fixed.columns(
                job.sql, "track", tow=tow, since_ms=0, step_ms=1000 * math.ceil(_seconds(extent) / 500)
            )
    yield (
        image(plots.track(tracks), "The track")
        if tracks
        else _paragraph("There are no positions, so there is no track.")
    )

    events, totals, communities = (_by_tow(job, query) for query in ("health", "totals", "report_community"))
    if not (has_plots := len(job.tows) <= MOST_PLOTTED_TOWS):
        yield _paragraph(f"With over {MOST_PLOTTED_TOWS} tows, there are only tables. `--tow` gives a tow's plots.")
    for number, tow in enumerate(job.tows):
        yield f"<h2>Tow {escape(tow['tow'])}</h2>"
        counted, community = {row["label"]: row for row in totals[tow["tow"]]}, communities[tow["tow"]]
        yield from _community(job, number, tow["tow"], community, counted)
        if has_plots:
            yield from _plots(job, tow["tow"], community, counted, extents[tow["tow"]])
        yield from _events("Gaps and rejects", f"health-{number}", events[tow["tow"]])
        if notes := job.rows("notes", tow=tow["tow"]):
            rows = (
                [to_text(note["at_ms"])[:19].replace("T", " "), note["kind"], note["text"]] for note in reversed(notes)
            )
            yield "<h3>Notes and alerts</h3>" + table(f"notes-{number}", ("UTC", "kind", "text"), rows)
        yield "<h3>Methods</h3>" + _paragraph(describe_methods(job, tow))
    yield "<h2>The record</h2>"
    yield from _events("Alarms and logs", "alarms", events[None])
    if corrections := job.provenance["corrections"]:
        yield "<h3>Corrections</h3>" + table(
            "corrections", list(corrections[0]), (list(c.values()) for c in corrections)
        )
    yield _paragraph(f"Made by {job.provenance['software']} at {job.provenance['created']}.")


def _by_tow(job: Job, query: str) -> dict[str | None, list[Row]]:
    rows = defaultdict(list)
    for row in job.rows(query, labels=None):
        rows[row["tow"]].append(row)
    return rows


def _community(job: Job, number: int, name: str, community: Sequence[Row], counted: Mapping[str, Row]) -> Iterator[str]:
    [faults] = job.rows("picture_faults", tow=name)
    if faults["tow_fault"]:
        yield _paragraph(f"{PICTURE_FAULTS[faults['tow_fault']]} No class is marked pure.", "caution")
    columns = ("class", "trust", "count", "accepted", "estimate", "95% interval", "per m³", "95% interval")
    yield "<h3>Community</h3>" + table(
        f"community-{number}", columns, (_line(row, counted.get(row["label"])) for row in community)
    )
    yield _paragraph(
        "Counts are of all ROIs, and concentrations of the water that counts. Classes that were not seen are left out."
    )


def _plots(job: Job, name: str, community: Sequence[Row], counted: Mapping[str, Row], extent: Row) -> Iterator[str]:
    wanted = job.selection.labels or [row["label"] for row in community[:_PLOTTED]]
    if labels := [label for label in wanted if label in counted]:
        # A step of two legs holds every depth, so the vehicle's rise and fall does not show as a change in the water.
        leg_s = 0.9 * _seconds(extent) / extent["legs"] if extent["legs"] >= 6 else 0
        seconds, series_s = (time_step_s(max(_seconds(extent) / 150, least, 10)) for least in (leg_s / 2, 2 * leg_s))
        grid = {"tow": name, "labels": labels, "seconds": seconds}
        grid["metres"] = metres = depth_step_m(extent["deepest_m"] or 0)
        if cells := job.rows("report_section", **grid):
            yield "<h3>Sections</h3>" + image(
                plots.sections(cells, labels, seconds, metres), "Each class by depth and time"
            )
            yield _paragraph(f"A cell is {metres} m by {seconds} s. Blank water was not sampled.")
            profile = plots.profiles(job.rows("report_profile", **grid), labels)
            yield "<h3>Profiles</h3>" + image(profile, "Each class by depth, with its 95% interval")
        yield "<h3>Over time</h3>" + image(
            plots.series(job.rows("report_series", **grid | {"seconds": series_s}), labels, series_s),
            "Each class over time",
        )
        if sizes := job.rows("sizes", tow=name, labels=labels):
            yield "<h3>Sizes</h3>" + image(plots.size_spectra(sizes, labels), "Size spectra")
    yield from _gallery(job, name, [row["label"] for row in community])
    if windows := job.rows("shift", tow=name):
        yield "<h3>Shift</h3>" + image(plots.shift(windows), "Bray-Curtis and the discarded share of each window")
        yield _paragraph("A cross marks a window in which the pictures had changed.")


def _gallery(job: Job, tow: str, labels: Sequence[str]) -> Iterator[str]:
    paths, rows = {row["label"]: row["paths"] for row in job.rows("report_gallery", tow=tow)}, []
    for label in [label for label in labels if label in paths][:_IN_GALLERY]:
        pictures = []
        for path in paths[label]:
            with suppress(UnusableImageError):
                jpeg = base64.b64encode(jpeg_of(open_picture(moved(path, job.folders[tow])), 128)).decode()
                pictures.append(
                    f'<img alt="" title="{escape(path.rpartition("/")[2])}" src="data:image/jpeg;base64,{jpeg}">'
                )
        rows += [f"<tr><td>{escape(label)}</td><td>{''.join(pictures)}</td></tr>"] * bool(pictures)
    if paths:
        yield "<h3>Gallery</h3>"
        remark = (
            "Accepted ROIs, drawn at random." if rows else "The files are not there. Give --rois where they are now."
        )
        yield f'<table class="gallery">{"".join(rows)}</table>{_paragraph(remark)}'


def _events(heading: str, name: str, events: Sequence[Row]) -> Iterator[str]:
    rows = (
        [e["first_at"] and f"{e['first_at']:%F %T}", e["amount"], e["kind"], e["detail"]] for e in events[:_MOST_EVENTS]
    )
    yield f"<h3>{heading}</h3>" + (
        table(name, ("from (UTC)", "amount", "of", "detail"), rows) if events else _paragraph("None.")
    )
    if len(events) > _MOST_EVENTS:
        yield _paragraph(f"`plankwatch query health` lists these and {len(events) - _MOST_EVENTS:,} more.")


def _summary(tow: Row, extent: Row) -> list[object]:
    litres = tow["volume_m3"] and 1000 * tow["volume_m3"]
    began = extent["first_at"] and f"{extent['first_at']:%F %R}"
    return [
        tow["tow"],
        began,
        _rough(_seconds(extent) / 60),
        f"{tow['n']:,}",
        _rough(litres),
        extent["legs"],
        _rough(extent["km"]),
        _rough(extent["deepest_m"]),
    ]


def _line(row: Row, water: Row | None) -> list[object]:
    trust = "not living" if not row["living"] else {None: "not known", True: "pure", False: "uncertain"}[row["pure"]]
    counts = [f"{row[key]:,.0f}" for key in ("count", "accepted", "estimate")]
    line: list[object] = [row["label"], trust, *counts, f"{row['estimate_low']:,.0f}–{row['estimate_high']:,.0f}"]
    if not water or water["per_m3"] is None:
        return [*line, None, None]
    return [*line, _rough(water["per_m3"]), f"{_rough(water['per_m3_low'])}–{_rough(water['per_m3_high'])}"]


def _seconds(extent: Row) -> float:
    return max(1.0, float((extent["last_at"] - extent["first_at"]).total_seconds())) if extent["first_at"] else 1


def _rough(value: float | None) -> str:
    return "" if value is None else f"{float(f'{value:.3g}'):,.10g}"


def _paragraph(text: str, kind: str = "") -> str:
    return f'<p class="{kind}">{escape(text)}</p>'
