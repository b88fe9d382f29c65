"""Each class's precision, recall and F1 against its filter (Figure 8 of Plonus et al. 2021)."""

import math
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from plankwatch.classify.evaluation import Evaluation
from plankwatch.errors import PlankwatchError
from plankwatch.files import draft_of
from plankwatch_exporters.markup import plotting

_COLUMNS = 5
_FILTERS = np.linspace(0, 1, 201)
_STYLES = {"precision": ("#1b7837", "-"), "recall": ("#b2182b", "--"), "F1": ("#222222", ":")}


def plot_filters(evaluation: Evaluation, path: Path) -> None:
    if path.suffix.lower() not in (".png", ".pdf", ".svg"):
        raise PlankwatchError(f"{path} must end in .png, .pdf or .svg.")
    labels, (truth, predicted, _) = evaluation.labels, evaluation.outcomes
    kept = evaluation.scores.max(axis=1)[:, None] / 65535 >= _FILTERS
    shown = [index for index in range(len(labels.names)) if index in truth or index in predicted]
    columns, rows = min(_COLUMNS, len(shown)), math.ceil(len(shown) / _COLUMNS)
    with plotting():
        figure = Figure((max(5, 2.3 * columns), 0.8 + 1.7 * rows), layout="constrained")
        for place, index in enumerate(shown, 1):
            called, support = kept[predicted == index].sum(axis=0), np.sum(truth == index)
            right = kept[(predicted == index) & (truth == index)].sum(axis=0)
            axes = figure.add_subplot(rows, columns, place, xlim=(0, 1), ylim=(-0.03, 1.03))
            curves = (right / called, right / support, 2 * right / (called + support))
            for (name, (colour, dashes)), curve in zip(_STYLES.items(), curves, strict=True):
                axes.plot(_FILTERS, curve, dashes, color=colour, lw=1.3, label=name)
            for least in np.array(evaluation.filters)[labels.of_class == index]:
                axes.axvline(min(least, 1), color="0.7", lw=2, zorder=0, label=f"filter ({evaluation.filter_set})")
            axes.set_title(f"{labels.names[index][:28]} ({support:,})")
        handles, names = figure.axes[0].get_legend_handles_labels()
        figure.legend(handles[:4], names[:4], loc="outside upper center", ncols=4, frameon=False)
        figure.supxlabel("Least accepted probability. In brackets: the class's true images.", size=9)
        with draft_of(path) as draft:
            figure.savefig(draft, dpi=120)
