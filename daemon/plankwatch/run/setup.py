"""Settings and a model that fit each other."""

from pathlib import Path
from typing import NamedTuple

from plankwatch.classify.calibration import OWN_FILTERS, filters_of
from plankwatch.classify.classes import Labels, regroup, require_class
from plankwatch.classify.model import Model
from plankwatch.config import Config
from plankwatch.errors import PlankwatchError
from plankwatch.run.root import watched_root


class Setup(NamedTuple):
    config: Config
    root: Path
    model: Model
    labels: Labels


def required(config: Config) -> tuple[Path, str]:
    """The watched folder and the model."""
    if not config.rois or not config.model:
        key, flag = ("model", "--model") if config.rois else ("rois", "the ROIS folder")
        raise PlankwatchError(f"No {key} setting. Give {flag}, or set `{key}` in the file named by --config.")
    return config.rois, config.model


def set_up(config: Config, *, may_be_away: bool) -> Setup:
    """`may_be_away` if the watched folder need not be there yet."""
    rois, source = required(config)
    root, model = watched_root(rois, may_be_away=may_be_away), Model(source, config.device)
    labels = Labels(regroup(model.card.classes, config.classes.groups, config.classes.non_living))
    for label in config.alerts.per_m3:
        require_class(label, labels.names, "[alerts]")
    filters_of(model.card, config.filters or OWN_FILTERS)
    return Setup(config, root, model, labels)
