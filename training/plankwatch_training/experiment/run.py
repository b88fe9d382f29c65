"""Trains and tests every run of the design, and keeps each result as it comes."""

import hashlib
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import keras
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from plankwatch.errors import PlankwatchError
from plankwatch.files import draft_of
from plankwatch.read.labelled import Labelled, open_labelled
from plankwatch.read.preprocess import Preprocessing
from plankwatch.science.quality import measure_quality
from plankwatch.tables import write_rows
from plankwatch_training.dataset import distinct_rows
from plankwatch_training.experiment.analysis import Analysis, analyse
from plankwatch_training.experiment.design import Design, Run, plan_runs
from plankwatch_training.feeds import Feed, feed_for
from plankwatch_training.fit import Task, fit
from plankwatch_training.networks.bases import build_base
from plankwatch_training.pictures import Rows, prepare_pictures
from plankwatch_training.progress import Say
from plankwatch_training.recipes import Changes, Recipe, is_frozen, lengthened, recipe_named
from plankwatch_training.slides.cutouts import VERSIONS

_SMALL_BATCH = 8  # the paper's, for a share of a set
_Result = dict[str, object]
_AS_WRITTEN = {"dtype": dict.fromkeys(("trained_on", "tested_on", "experiment"), str), "keep_default_na": False}


def run_experiment(
    sources: Sequence[Path], output: Path, design: Design, changes: Changes, seed: int = 0, say: Say = print
) -> Analysis:
    """Each source is one expedition's labelled images, or a folder of `plain` and `masked` ones.

    The tables go into the folder `output`. The same call again goes on after the last finished run.
    """
    recipes = {name: recipe_named(name, changes) for name in design.recipes}
    with ExitStack() as opened:
        scratch = Path(opened.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True)))
        versions, sets, truth, fingerprint = _gather(sources, design, opened, scratch, say)
        runs = list(plan_runs(design, sets, truth, seed))
        identity = hashlib.sha256(repr((fingerprint, design, recipes, seed)).encode()).hexdigest()[:16]
        results = _earlier_results(output / "runs.csv", identity)
        total, place = len(recipes) * len(versions) * len(runs), 0
        say(f"{total} runs on {len(truth):,} images of {truth.max() + 1} classes, of which {len(results)} are done.")
        for name, recipe in recipes.items():
            for masked, images in versions.items():
                left = runs[max(0, len(results) - place) :]
                place += len(runs)
                for result in _train_all(left, recipe, images, truth, scratch, seed, say):
                    results.append({"recipe": name, "masked": masked} | result | {"experiment": identity})
                    _write(output / "runs.csv", pd.DataFrame(results))
                    say(f"Run {len(results)}/{total}: {name}, micro F1 {result['f1_micro']:.3f}")
    analysis = analyse(pd.read_csv(output / "runs.csv", **_AS_WRITTEN))
    for name, table in analysis._asdict().items():
        _write(output / f"{name}.csv", table)
    return analysis


def _gather(
    sources: Sequence[Path], design: Design, opened: ExitStack, scratch: Path, say: Say
) -> tuple[dict[bool, list[Labelled]], dict[str, Rows], NDArray[np.intp], str]:
    """The images with and without masking in one order, each set's rows, their classes, and a hash of them all."""
    names = [source.resolve().stem for source in sources]
    names = names if len(set(names)) == len(names) else [str(source) for source in sources]
    has_masks = {all((source / version).is_dir() for version in VERSIONS) for source in sources}
    if len(has_masks) > 1:
        raise PlankwatchError("Only some of the sets have `plain` and `masked` folders. Give all or none of them both.")
    roots = [source / VERSIONS[0] for source in sources] if True in has_masks else sources
    found = [
        image._replace(cruise=name)
        for name, root in zip(names, roots, strict=True)
        for image in opened.enter_context(open_labelled(root, say))
    ]
    pictures = prepare_pictures(found, Preprocessing(side_px=32), scratch / "thumbnails", say)
    images = [pictures.images[row] for row in distinct_rows(pictures, say)]

    counts, least = Counter((image.cruise, image.label) for image in images), max(design.least_images, design.folds + 1)
    labels = sorted({image.label for image in images})
    classes = [label for label in labels if all(counts[name, label] >= least for name in names)]
    if len(classes) < 2:
        raise PlankwatchError(f"Fewer than two classes have {least} images in every set. Lower --least-images.")
    if rare := [label for label in labels if label not in classes]:
        say(f"Left out the classes with under {least} images in some set: {', '.join(rare)}.")
    images = [image for image in images if image.label in classes]
    versions = {False: images}
    if True in has_masks:
        root_of = dict(zip(names, roots, strict=True))
        twins = (root_of[i.cruise].with_name(VERSIONS[1]) / i.path.relative_to(root_of[i.cruise]) for i in images)
        versions[True] = [image._replace(path=twin) for image, twin in zip(images, twins, strict=True)]
    sets = {name: np.flatnonzero([image.cruise == name for image in images]) for name in names}
    truth = np.array([classes.index(image.label) for image in images])
    return versions, sets, truth, hashlib.sha256(b"".join(pictures.fingerprints) + truth.tobytes()).hexdigest()


def _train_all(
    runs: Sequence[Run],
    recipe: Recipe,
    images: Sequence[Labelled],
    truth: NDArray[np.intp],
    scratch: Path,
    seed: int,
    say: Say,
) -> Iterator[_Result]:
    if not runs:
        return
    pictures = prepare_pictures(images, recipe.preprocessing, scratch / "pictures", say)
    if len(pictures.images) < len(images):
        raise PlankwatchError("Every plain image needs a readable masked one of the same name.")
    keras.utils.set_random_seed(seed)
    feed, base = feed_for(pictures, recipe, build_base(recipe), scratch / "features", np.random.default_rng(seed))
    pretrained = [] if is_frozen(recipe) else base.get_weights()
    for run in runs:
        if pretrained:
            base.set_weights(pretrained)
        own = replace(recipe, batch_size=min(recipe.batch_size, _SMALL_BATCH)) if run.share < 1 else recipe
        yield _train_one(run, lengthened(own, len(run.training)), base, feed, truth, seed + run.repeat)


def _train_one(run: Run, recipe: Recipe, base: keras.Model, feed: Feed, truth: NDArray[np.intp], seed: int) -> _Result:
    task = Task(feed, truth, int(truth.max()) + 1, run.training, run.validation)
    network, _ = fit(base, recipe, task, seed, lambda _: None)
    parts = np.array_split(run.test, len(run.test) // 32 + 1)
    predicted = np.concatenate([network.logits(*feed(rows, None)) for rows in parts]).argmax(axis=1)
    labels = [str(number) for number in range(task.classes)]
    quality = measure_quality(labels, truth[run.test], predicted, np.ones(len(predicted), bool))
    place = {"share": run.share, "trained_on": run.trained_on, "tested_on": run.tested_on, "repeat": run.repeat}
    sizes = {"training_images": len(run.training), "test_images": len(run.test)}
    # With one label for each image, micro precision, recall and F1 all equal the accuracy.
    return {**place, **sizes, "f1_micro": quality.accuracy, "f1_macro": quality.macro_f1}


def _earlier_results(path: Path, identity: str) -> list[_Result]:
    if not path.exists():
        if path.parent.exists() and any(not entry.name.startswith(".") for entry in path.parent.iterdir()):
            raise PlankwatchError(f"{path.parent} holds other files. Choose a new folder.")
        path.parent.mkdir(parents=True, exist_ok=True)
        return []
    try:
        earlier = pd.read_csv(path, **_AS_WRITTEN)
        if set(earlier["experiment"]) == {identity}:
            return list(earlier.to_dict("records"))
    except (ValueError, KeyError):
        pass
    raise PlankwatchError(f"{path} is of other images or settings, or was edited. Choose a new folder.")


def _write(path: Path, table: pd.DataFrame) -> None:
    with draft_of(path, overwrite=True) as draft, draft.open("w", newline="", encoding="utf-8") as file:
        write_rows(file, "csv", list(table), rows_of(table))


def rows_of(table: pd.DataFrame) -> list[list[object]]:
    """Plain Python values, with None for what is missing."""
    return list(table.astype(object).where(table.notna(), None).to_numpy().tolist())
