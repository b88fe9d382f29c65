"""The report's figures."""

import math
from collections.abc import Mapping, Sequence
from datetime import timedelta
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter, PercentFormatter

from plankwatch_exporters.job import Row

_WIDTH_IN = 10
_INK, _WARNING = "#0b5d9b", "#b53700"


def track(tracks: Mapping[str, Mapping[str, list[Any]]]) -> Figure:
    axes = (figure := Figure((_WIDTH_IN, 4), layout="constrained")).subplots()
    near = next(iter(tracks.values()))["longitude"][0]
    for tow, points in tracks.items():
        longitude = (np.array(points["longitude"]) - near + 180) % 360 - 180 + near  # unbroken at the date line
        [line] = axes.plot(longitude, points["latitude"], lw=2)
        axes.plot(longitude[0], points["latitude"][0], "o", color=line.get_color())
        axes.annotate(tow, (longitude[0], points["latitude"][0]), (5, 5), textcoords="offset points")
    axes.set_aspect(1 / max(0.05, math.cos(math.radians(np.mean(axes.get_ylim())))), adjustable="datalim")
    axes.ticklabel_format(useOffset=False)
    axes.set(xlabel="Longitude (°E). A dot is a tow's start.", ylabel="Latitude (°N)")
    axes.grid(color="0.9")
    return figure


def sections(cells: Sequence[Row], labels: Sequence[str], seconds: int, metres: int) -> Figure:
    """Water that was not sampled stays blank."""
    first = min(cell["bin_start"] for cell in cells)
    columns = np.array([(cell["bin_start"] - first).total_seconds() // seconds for cell in cells], int)
    rows = np.array([cell["depth_m"] // metres for cell in cells], int)
    times = [first + timedelta(seconds=seconds * number) for number in range(columns.max() + 2)]
    depths_m = metres * np.arange(min(0, rows.min()), rows.max() + 2)
    has_volume = any(cell["volume_m3"] for cell in cells)
    panels = [(label, "per m³" if has_volume else "count", "viridis") for label in labels]
    panels += [("", "°C", "plasma")] * any(cell["temperature_c"] is not None for cell in cells)
    figure = Figure((_WIDTH_IN, 0.5 + 1.55 * len(panels)), layout="constrained")
    for axes, (label, unit, colours) in zip(
        figure.subplots(len(panels), sharex=True, squeeze=False)[:, 0], panels, strict=True
    ):
        grid = np.full((len(depths_m) - 1, len(times) - 1), np.nan)
        for cell, row, column in zip(cells, rows - min(0, rows.min()), columns, strict=True):
            if cell["label"] == (label or labels[0]):
                divisor = (cell["volume_m3"] or math.nan) if has_volume else 1
                grid[row, column] = cell["estimate"] / divisor if label else cell["temperature_c"]
        # A cell that the vehicle only touched can be far too high, and must not set the scale.
        top = np.nanquantile(grid, 0.98) or np.nanmax(grid) or 1
        limits = {"vmin": 0, "vmax": top} if label else {}
        mesh = axes.pcolormesh(times, depths_m, grid, cmap=colours, **limits)
        figure.colorbar(mesh, label=unit, pad=0.01, aspect=8, extend="max" if label else "neither")
        axes.set(ylim=(depths_m[-1], depths_m[0]), ylabel="Depth (m)")
        axes.set_title(label or "Temperature", loc="left")
    axes.set_xlabel("UTC")
    return figure


def profiles(rows: Sequence[Row], labels: Sequence[str]) -> Figure:
    figure = Figure((_WIDTH_IN, 3.4), layout="constrained")
    for axes, label in zip(figure.subplots(1, len(labels), sharey=True, squeeze=False)[0], labels, strict=True):
        depth_m, middle, low, high, unit = _figures(rows, label, "depth_m")
        axes.fill_betweenx(depth_m, low, high, color=_INK, alpha=0.2, lw=0)
        axes.plot(middle, depth_m, ".-", color=_INK, ms=3)
        axes.set(xlabel=unit, title=label, xlim=(0, _top(middle, high)))
        axes.xaxis.set_major_locator(MaxNLocator(3))
    figure.axes[0].invert_yaxis()
    figure.axes[0].set_ylabel("Depth (m)")
    return figure


def series(rows: Sequence[Row], labels: Sequence[str], seconds: int) -> Figure:
    figure = Figure((_WIDTH_IN, 0.5 + 1.1 * len(labels)), layout="constrained")
    for axes, label in zip(figure.subplots(len(labels), sharex=True, squeeze=False)[:, 0], labels, strict=True):
        starts, middle, low, high, unit = _figures(rows, label, "bin_start")
        width = timedelta(seconds=seconds)
        axes.bar(starts, high - low, width, low, align="edge", color=_INK, alpha=0.2)
        axes.hlines(middle, starts, [start + width for start in starts], color=_INK)
        axes.set(ylabel=unit, ylim=(0, _top(middle, high)))
        axes.set_title(label, loc="left")
    axes.set_xlabel("UTC")
    return figure


def size_spectra(rows: Sequence[Row], labels: Sequence[str]) -> Figure:
    axes = (figure := Figure((_WIDTH_IN, 3), layout="constrained")).subplots()
    unit = "px" if rows[0]["from_mm"] is None else "mm"
    measure = "count" if rows[0]["per_m3"] is None else "per_m3"
    lines = []
    for label in labels:
        own = [row for row in rows if row["label"] == label]
        lines += axes.loglog(
            [math.sqrt(r[f"from_{unit}"] * r[f"to_{unit}"]) for r in own], [r[measure] for r in own], ".-"
        )
    axes.xaxis.set_minor_formatter(NullFormatter())
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axes.yaxis.set_minor_formatter(NullFormatter())
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter("{x:g}")
    axes.set(
        xlabel=f"Apparent equivalent diameter ({unit})",
        ylabel=f"{'Count' if measure == 'count' else 'Per m³'} in half an octave",
    )
    figure.legend(lines, labels, loc="outside right upper", frameon=False)
    return figure


def shift(windows: Sequence[Row]) -> Figure:
    figure = Figure((_WIDTH_IN, 2.8), layout="constrained")
    times = [window["window_end"] for window in windows]
    for axes, (name, title) in zip(
        figure.subplots(2, sharex=True), (("bray_curtis", "Bray-Curtis"), ("discarded_share", "Discarded")), strict=True
    ):
        values = np.array([window[name] for window in windows], float)
        faulty = np.array([window["changed"] == "pictures" for window in windows])
        axes.plot(times, values, ".", color=_INK, ms=4)
        axes.plot(times, np.where(faulty, values, np.nan), "x", color=_WARNING)
        axes.set(ylabel=title, ylim=(-0.03, 1.03))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.set_xlim(times[0] - timedelta(minutes=1), times[-1] + timedelta(minutes=1))
    axes.set_xlabel("UTC")
    return figure


def _figures(rows: Sequence[Row], label: str, along: str) -> tuple[list[Any], Any, Any, Any, str]:
    own = [row for row in rows if row["label"] == label]
    has_volume = any(row["per_m3"] is not None for row in own)
    names = ("per_m3", "per_m3_low", "per_m3_high") if has_volume else ("estimate",) * 3
    middle, low, high = (np.array([row[name] for row in own], float) for name in names)
    return [row[along] for row in own], middle, low, high, "per m³" if has_volume else "count"


def _top(middle: Any, high: Any) -> float:
    return float(1.1 * max(np.nanmax(middle), np.nanmedian(high))) or 1
