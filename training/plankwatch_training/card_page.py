"""A model's card as one page that needs nothing else: facts, learning curves, confusion matrix and classes."""

from html import escape
from pathlib import Path

import numpy as np
from matplotlib.colors import PowerNorm
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from plankwatch.classify.card import ModelCard
from plankwatch.classify.facts import CLASS_COLUMNS, class_rows, facts_of
from plankwatch.errors import PlankwatchError
from plankwatch.files import draft_of
from plankwatch_exporters.markup import STYLE, image, plotting, table

_START = '<!doctype html>\n<html lang="en"><meta name="generator" content="Plankwatch model card">'
_STYLE = STYLE + "#facts td:first-child { font-weight: 600; white-space: nowrap }"
_COUNTED_CLASSES = 60  # With more, the matrix's cells are too small for numbers.


def is_free_for_page(path: Path) -> bool:
    """An earlier card may be replaced, and nothing else."""
    if not path.is_file():
        return not path.exists()
    with path.open("rb") as file:
        return file.read(len(_START)) == _START.encode()


def write_page(card: ModelCard, name: str, path: Path) -> None:
    if not is_free_for_page(path):
        raise PlankwatchError(f"{path} exists and is not a model card, so it is left alone. Choose another name.")
    parts = [
        f'{_START}<meta charset="utf-8"><meta name="viewport" content="width=device-width">',
        f"<title>{escape(name)}</title><style>{_STYLE}</style><h1>Model {escape(name)}</h1>",
        table("facts", (), facts_of(card)),
    ]
    with plotting():
        if card.curves:
            parts += ["<h2>Learning curves</h2>", image(_curves(card), "Loss and accuracy by epoch")]
        if card.confusion:
            note = "<p>Validation images. The colour is the share of the true class.</p>"
            parts += ["<h2>Confusion matrix</h2>", note, image(_confusion(card), "Confusion matrix")]
    parts += ["<h2>Classes</h2>", table("classes", CLASS_COLUMNS, class_rows(card)), "</html>"]
    with draft_of(path, overwrite=True) as draft:
        draft.write_text("\n".join(parts), encoding="utf-8", newline="\n")


def _curves(card: ModelCard) -> Figure:
    figure = Figure((10, 3.2), layout="constrained")
    epochs = np.arange(1, len(card.curves) + 1)
    changes = [i + 0.5 for i in epochs[:-1] if card.curves[i].stage != card.curves[i - 1].stage]
    for axes, measure in zip(figure.subplots(1, 2), ("loss", "accuracy"), strict=True):
        for prefix, label in (("", "training (augmented)"), ("validation_", "validation")):
            axes.plot(epochs, [getattr(epoch, prefix + measure) for epoch in card.curves], ".-", ms=3, label=label)
        for change in changes if len(changes) < 40 else ():
            axes.axvline(change, color="0.85", lw=0.8, zorder=0)
        axes.set(xlabel="epoch", ylabel=measure)
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.legend(frameon=False)
    return figure


def _confusion(card: ModelCard) -> Figure:
    counts, names = np.array(card.confusion), [c.name[:30] for c in card.classes]
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    figure = Figure((min(2.5 + 0.22 * max(len(names), 10), 24),) * 2, layout="constrained")
    axes = figure.subplots()
    axes.imshow(shares, cmap="Blues", norm=PowerNorm(0.5, 0, 1))
    axes.set_xticks(range(len(names)), names, rotation=90)
    axes.set_yticks(range(len(names)), names)
    axes.set(xlabel="most likely class", ylabel="true class")
    for row, column in np.argwhere(counts) if len(names) <= _COUNTED_CLASSES else ():
        colour = "white" if shares[row, column] > 0.4 else "black"
        axes.text(column, row, str(counts[row, column]), ha="center", va="center", size=7, color=colour)
    return figure
