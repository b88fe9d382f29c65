"""The training loop."""

import math
import time
from collections.abc import Callable

import keras
import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from plankwatch.errors import PlankwatchError
from plankwatch.read.preprocess import Batch
from plankwatch_training.augment import augment
from plankwatch_training.dataset import Dataset
from plankwatch_training.recipes import Recipe

_SETTLING_STEPS = 40


def fit(
    network: keras.Model,
    training: Dataset,
    validation: Dataset,
    recipe: Recipe,
    epochs: int,
    rng: np.random.Generator,
    say: Callable[[str], None],
) -> None:
    """Train with AdamW on a cosine schedule. The last epoch is the result, so validation picks nothing."""
    steps = math.ceil(len(training) / recipe.batch_size)
    warmup = steps * epochs // 20
    schedule = keras.optimizers.schedules.CosineDecay(
        0.0, steps * epochs - warmup, warmup_target=recipe.learning_rate, warmup_steps=warmup
    )
    optimizer = keras.optimizers.AdamW(schedule, weight_decay=recipe.weight_decay)
    optimizer.exclude_from_weight_decay(var_names=["bias", "gamma", "beta"])
    loss = keras.losses.CategoricalCrossentropy(from_logits=True, label_smoothing=recipe.label_smoothing)
    network.compile(optimizer, loss)
    chance = training.counts()[training.truth] ** -recipe.rebalancing
    targets = np.eye(len(training.classes), dtype=np.float32)[training.truth]

    def draw(batches: int) -> NDArray[np.intp]:
        # Systematic sampling shows each image as near its expected number of times as can be.
        places = (np.arange(batches * recipe.batch_size) + rng.random()) / (batches * recipe.batch_size)
        order = rng.permutation(len(training))
        chosen = order[np.searchsorted(np.cumsum(chance[order])[:-1], places * chance.sum())]
        return rng.permutation(chosen).reshape(batches, -1)

    settle = tf.function(lambda images: network(images, training=True))
    pixels, size_px = training.images
    for epoch in range(1, epochs + 1):
        started = time.monotonic()
        network.reset_metrics()
        for chosen in draw(steps):
            images = augment(Batch(pixels[chosen], size_px[chosen]), rng)
            mean_loss = network.train_on_batch(images, targets[chosen])  # the mean since the reset
        if not math.isfinite(mean_loss):
            raise PlankwatchError(f"Training diverged in epoch {epoch}. Try another --seed.")
        # Batch normalisation lags behind the weights, and must have the statistics of pictures as they really come.
        for chosen in draw(_SETTLING_STEPS):
            settle([pixels[chosen].astype(np.float32), size_px[chosen]])
        accuracy = np.mean(logits_of(network, validation.images).argmax(axis=1) == validation.truth)
        seconds = time.monotonic() - started
        say(f"Epoch {epoch}/{epochs}: loss {mean_loss:.3f}, validation accuracy {accuracy:.1%}, {seconds:.0f} s")


def logits_of(network: keras.Model, images: Batch) -> NDArray[np.float32]:
    logits: NDArray[np.float32] = network.predict(list(images), batch_size=128, verbose=0)
    return logits
