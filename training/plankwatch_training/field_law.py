"""Fits t = a·e^(b·BC) on validated field sets, as Plonus et al. 2021 did."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnx

from plankwatch.classify.evaluation import Rows, evaluate
from plankwatch.classify.model import Model
from plankwatch.errors import PlankwatchError
from plankwatch.files import draft_of, printable
from plankwatch.science.shift import ThresholdLaw, pure_class_threshold
from plankwatch.science.tradeoffs import BOOTSTRAP_SHARE, threshold_of
from plankwatch_training.finish import write_with_card
from plankwatch_training.progress import Say
from plankwatch_training.threshold_law import SAMPLE_SIZE, regress

_LEAST_SETS, _LEAST_SPREAD = 3, 0.1


def refit_law(model: Model, sets: Sequence[Path], output: Path, say: Say) -> tuple[ThresholdLaw, Rows]:
    """Write the model with the new law. Returns it, and each set's observed and fitted threshold."""
    if len(sets) < _LEAST_SETS:
        raise PlankwatchError(f"A law needs {_LEAST_SETS} validated sets. With fewer, keep the one that the model has.")
    with draft_of(output) as draft:
        evaluations = [evaluate(images, model, say) for images in sets]
        sizes, shifts = np.array([(e.shift.n, e.shift.bray_curtis) for e in evaluations], float).T
        if sizes.min() < (least := model.card.law.least_rois):
            raise PlankwatchError(f"{sets[sizes.argmin()]} has {sizes.min():.0f} images, and a set needs {least}.")
        if np.ptp(shifts) < _LEAST_SPREAD:
            raise PlankwatchError(
                f"The sets' Bray-Curtis values lie between {shifts.min():.2f} and {shifts.max():.2f}, which is too "
                "close to give a slope. Add a set from other water."
            )
        scaled = np.array([e.bootstraps for e in evaluations]) * SAMPLE_SIZE / (BOOTSTRAP_SHARE * sizes[:, None])
        law = regress(np.repeat(shifts, scaled.shape[1]), scaled.ravel())
        card = model.card.model_copy(update={"law": law, "law_checks": []})
        write_with_card(onnx.load_from_string(model.data), card, draft)
    return law, [
        {
            "set": printable(images),
            "images": e.shift.n,
            "bray_curtis": float(shift),
            "observed_t": threshold_of(e.outcomes, e.labels.living),
            "fitted_t": pure_class_threshold(shift, law, e.shift.n),
        }
        for images, e, shift in zip(sets, evaluations, shifts, strict=True)
    ]
