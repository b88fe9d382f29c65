"""Labelled images to one calibrated model file."""

import re
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import keras
import numpy as np

from plankwatch.classify import devices
from plankwatch.classify.card import ModelCard
from plankwatch.files import draft_of
from plankwatch_exporters.keras_onnx import Classifier, keras_to_onnx
from plankwatch_training.checkpoint import FEATURES, PICTURES, Checkpoint, work_folder
from plankwatch_training.dataset import Dataset, Sources, load_dataset
from plankwatch_training.feeds import feed_for
from plankwatch_training.finish import (
    Description,
    check_export,
    describe_classes,
    finish,
    new_provenance,
    validation_logits,
)
from plankwatch_training.fit import Task, fit
from plankwatch_training.networks.bases import build_base, in_full_precision
from plankwatch_training.progress import Say
from plankwatch_training.recipes import Changes, lengthened, recipe_named, weights_credit

_FEW_IMAGES = 20


def train(
    sources: Sources,
    output: Path,
    recipe: str = "default",
    changes: Changes | None = None,
    about: Description | None = None,
    *,
    seed: int = 0,
    say: Say = print,
) -> ModelCard:
    """Train, export, check and calibrate. After an interruption, the same call goes on from the last saved epoch."""
    plan, about = recipe_named(recipe, changes), about or Description()
    rng = np.random.default_rng(seed)
    keras.utils.set_random_seed(seed)
    with work_folder(output) as work:
        data = load_dataset(sources, plan.preprocessing, work / PICTURES, rng, say, find_margin=plan.finds_margin)
        _introduce(data, say)
        classes = describe_classes(data.classes, data.counts(data.training).tolist(), about, say)
        plan = lengthened(replace(plan, preprocessing=data.how), len(data.training))
        checkpoint = Checkpoint(work, f"{data.fingerprint()} {seed} {replace(plan, views=1, summary='')}")

        base = build_base(plan)
        feed, fed_base = feed_for(data.pictures, plan, base, work / FEATURES, rng)
        task = Task(feed, data.truth, len(classes), data.training, data.validation)
        network, curves = fit(fed_base, plan, task, seed, say, checkpoint)
        network.base = in_full_precision(base, plan)

        weights = [*network.base.weights, *network.head.weights]
        classifier = Classifier(network.logits, weights, data.how.side_px, plan.views)
        model = keras_to_onnx(classifier)
        logits = validation_logits(model, data)
        provenance = new_provenance(
            about,
            recipe=recipe,
            epochs=len(curves),
            seed=seed,
            weights=weights_credit(plan),
            largest_export_error=check_export(logits, classifier, data, say),
            calibrated_on=devices.CPU,
        )
        merges = {new: list(olds) for new, olds in sources.merges.items() if new in data.classes}
        with draft_of(output) as draft:
            fields = {"notice": about.notice, "curves": curves, "merges": merges}
            return finish(model, logits, data, classes, provenance, draft, **fields)


def _introduce(data: Dataset, say: Say) -> None:
    say(
        f"{len(data.training):,} training and {len(data.validation):,} validation images ({data.split}) "
        f"in {len(data.classes)} classes."
    )
    spellings = defaultdict(list)
    for name in data.classes:
        spellings[re.sub(r"[\s_.-]", "", name.casefold())].append(repr(name))
    for names in (names for names in spellings.values() if len(names) > 1):
        say(f"{' and '.join(names)} are trained as different classes. If they are one, use --merge.")
    for rows, least, remark in (
        (data.training, _FEW_IMAGES, f"Expect little of the classes with under {_FEW_IMAGES} training images"),
        (data.validation, 1, "Nothing can be measured of the classes without validation images"),
    ):
        if few := [name for name, count in zip(data.classes, data.counts(rows), strict=True) if count < least]:
            say(f"{remark}: {', '.join(few)}.")
