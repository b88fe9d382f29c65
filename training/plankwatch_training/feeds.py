"""What the training loop is fed: pictures, or a frozen base's features of them."""

from collections.abc import Callable
from itertools import product
from pathlib import Path

import keras
import numpy as np
from numpy.typing import NDArray

from plankwatch_training.augment import augment
from plankwatch_training.pictures import Pictures, Rows
from plankwatch_training.progress import tracked
from plankwatch_training.recipes import Augmentation, Recipe

# From rows to a network's two inputs. With a generator they are augmented, and without one they are as they come.
Feed = Callable[[Rows, np.random.Generator | None], list[NDArray[np.float32]]]
_BATCH = 16


def feed_for(
    pictures: Pictures, recipe: Recipe, base: keras.Model, file: Path, rng: np.random.Generator
) -> tuple[Feed, keras.Model]:
    """The recipe's feed, and what is left of the base to run on it. Features are kept in `file`."""
    feed = _picture_feed(pictures, recipe.augmentation)
    if not recipe.copies:
        return feed, base
    features = keras.Input(base.output.shape[1:])
    nothing = keras.Model(features, keras.layers.Identity()(features))
    return _feature_feed(pictures, feed, base, recipe.copies, file, rng), nothing


def _picture_feed(pictures: Pictures, how: Augmentation) -> Feed:
    def feed(rows: Rows, rng: np.random.Generator | None) -> list[NDArray[np.float32]]:
        batch = pictures.batch(rows)
        return augment(batch, how, rng) if rng else [batch.pixels.astype(np.float32), batch.size_px]

    return feed


def _feature_feed(
    pictures: Pictures, source: Feed, base: keras.Model, copies: int, file: Path, rng: np.random.Generator
) -> Feed:
    """Runs `base` now on `copies` versions of each picture, of which the first is the picture itself."""
    count = len(pictures.images)
    features = np.memmap(file, np.float32, "w+", shape=(copies, count, *base.output.shape[1:]))
    for copy, start in tracked(list(product(range(copies), range(0, count, _BATCH))), "Features"):
        rows = np.arange(start, min(start + _BATCH, count))
        features[copy, rows] = base.predict_on_batch(source(rows, rng if copy else None)[0])

    def feed(rows: Rows, rng: np.random.Generator | None) -> list[NDArray[np.float32]]:
        return [np.asarray(features[rng.integers(copies, size=len(rows)) if rng else 0, rows]), pictures.size_px[rows]]

    return feed
