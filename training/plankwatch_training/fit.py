"""The one training loop. A recipe's steps, starts and phases say what it does."""

import math
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from plankwatch.classify.card import Epoch
from plankwatch.errors import PlankwatchError
from plankwatch_training.checkpoint import Checkpoint, State, Weights
from plankwatch_training.feeds import Feed
from plankwatch_training.networks.network import Network
from plankwatch_training.pictures import Rows
from plankwatch_training.progress import Say, tracked
from plankwatch_training.recipes import Recipe, Step
from plankwatch_training.schedules import class_weights, cosine_rate, draw_batches, plateau_rate
from plankwatch_training.split import first_of_each

_SETTLING_BATCHES = 80  # at the end. Before that, fewer will do for the learning curves.
tf.get_logger().setLevel("ERROR")  # It warns of tracing again, which each new phase must.


@dataclass(frozen=True)
class Task:
    """What to learn from."""

    feed: Feed
    truth: NDArray[np.intp]  # for every row of the feed
    classes: int
    training: Rows
    validation: Rows


class Turn(NamedTuple):
    """One epoch's place in a recipe. All count from 0."""

    step: int
    start: int
    phase: int
    epoch: int


def turns_of(recipe: Recipe) -> list[Turn]:
    return [
        Turn(number, start, phase, epoch)
        for number, step in enumerate(recipe.steps)
        for start in range(step.starts)
        for phase in range(len(step.phases))
        for epoch in range(step.phases[phase].epochs)
    ]


def fit(
    base: keras.Model, recipe: Recipe, task: Task, seed: int, say: Say, checkpoint: Checkpoint | None = None
) -> tuple[Network, list[Epoch]]:
    """Train `base` with the recipe's heads. Each epoch has its own seed, so a resumed run ends as a whole one would."""
    state = checkpoint.load() if checkpoint else State()
    turns = turns_of(recipe)
    resumed = turns[len(state.curves) - 1] if state.curves else None
    if resumed:
        say(f"Going on after epoch {len(state.curves)} of an unfinished run.")
    network = None
    for number, step in list(enumerate(recipe.steps))[resumed.step if resumed else 0 :]:
        keras.utils.set_random_seed((seed + number) % 2**32)
        if not network or network.kind != step.head:
            network = Network(base, step.head, task.classes)
        trainer = _Trainer(network, step, _images_for(step, task, seed), recipe.batch_size)
        if resumed and resumed.step == number:
            trainer.begin_phase(resumed.phase)
            _assign(network.variables, state.network)
            _assign(trainer.optimiser.variables, state.optimiser)
        else:
            state.first = _values(network.variables) if step.starts > 1 else []

        for turn in (turn for turn in turns[len(state.curves) :] if turn.step == number):
            past = [pair for pair in zip(turns, state.curves, strict=False) if pair[0].step == number]
            if turn.start and not turn.phase and not turn.epoch:
                _assign(network.variables, state.first)
            if not turn.epoch:
                trainer.begin_phase(turn.phase)
            losses = [epoch.validation_loss for then, epoch in past if then.start == turn.start]
            epoch = trainer.run_epoch(turn, _stage(turn, recipe), losses, np.random.default_rng([seed, *turn]))
            if step.keep_best and all(epoch.validation_accuracy > before.validation_accuracy for _, before in past):
                state.best = _values(network.variables)
            state.curves.append(epoch)
            if checkpoint and (checkpoint.is_due() or turn == turns[-1]):
                optimiser = _values(trainer.optimiser.variables)
                checkpoint.save(replace(state, network=_values(network.variables), optimiser=optimiser))
            say(_report(epoch, len(state.curves), len(turns)))
        if step.keep_best:
            _assign(network.variables, state.best)
    assert network
    return network, state.curves


class _Trainer:
    """Runs the epochs of one step."""

    def __init__(self, network: Network, step: Step, task: Task, batch_size: int) -> None:
        self._network, self._step, self._task = network, step, task
        self._batch_size = min(batch_size, len(task.training))
        self._batches = math.ceil(len(task.training) / self._batch_size)
        counts = np.bincount(task.truth[task.training], minlength=task.classes)
        self._chances = counts[task.truth[task.training]] ** -float(step.rebalancing)
        self._class_weights = class_weights(counts) if step.class_weights else np.ones(task.classes, np.float32)
        self._judge = tf.function(partial(self._measure, training=False), reduce_retracing=True, autograph=False)
        self._phase: int | None = None
        self._fresh: Weights = []
        self.optimiser: Any = None

    def begin_phase(self, phase: int) -> None:
        """Unfreeze the phase's layers and start the optimiser afresh."""
        trainable = self._step.phases[phase].trainable
        if self._phase is not None and self._step.phases[self._phase].trainable == trainable:
            _assign(self.optimiser.variables, self._fresh)  # which spares tracing the same graph again
            return
        self._phase = phase
        self._network.unfreeze(trainable)
        self.optimiser = keras.optimizers.Adam(weight_decay=self._step.weight_decay or None)
        self.optimiser.exclude_from_weight_decay(var_names=["bias", "gamma", "beta"])
        self.optimiser.build(self._network.trainable_variables)
        self._fresh = _values(self.optimiser.variables)
        self._learn = tf.function(self._descend, autograph=False)
        self._settle = tf.function(partial(self._measure, training=True), autograph=False)

    def run_epoch(self, turn: Turn, stage: str, validation_losses: Sequence[float], rng: np.random.Generator) -> Epoch:
        started, step, task = time.monotonic(), self._step, self._task
        epochs = step.phases[turn.phase].epochs
        rate = step.learning_rate * (plateau_rate(validation_losses) if step.schedule == "plateau" else 1)
        sums = np.zeros(2)
        for number, (inputs, truth) in enumerate(self._ahead(self._draw(self._batches, rng), rng, stage)):
            progress = (turn.epoch + (number + 0.5) / self._batches) / epochs
            self.optimiser.learning_rate = rate * (cosine_rate(progress) if step.schedule == "cosine" else 1)
            sums += self._learn(inputs, truth)
        loss, accuracy = sums / (self._batches * self._batch_size)

        if step.schedule == "cosine" and self._network.keeps_statistics:
            # Batch normalisation lags behind the weights, and must have the statistics of pictures as they come.
            batches = _SETTLING_BATCHES if turn.epoch + 1 == epochs else min(_SETTLING_BATCHES // 5, self._batches)
            for inputs, truth in self._ahead(self._draw(batches, rng), None, stage):
                self._settle(inputs, truth)
        parts = np.array_split(task.validation, math.ceil(len(task.validation) / self._batch_size))
        judged = np.sum([self._judge(*batch) for batch in self._ahead(parts, None, stage)], axis=0) / len(
            task.validation
        )
        if not np.isfinite([loss, *judged]).all():
            raise PlankwatchError("Training diverged. Try a lower --learning-rate, or another --seed.")
        return Epoch(
            stage=stage,
            loss=loss,
            accuracy=accuracy,
            validation_loss=judged[0],
            validation_accuracy=judged[1],
            learning_rate=float(self.optimiser.learning_rate),
            seconds=time.monotonic() - started,
        )

    def _draw(self, batches: int, rng: np.random.Generator) -> list[Rows]:
        return list(self._task.training[draw_batches(self._chances, batches, self._batch_size, rng)])

    def _ahead(self, batches: Sequence[Rows], rng: np.random.Generator | None, stage: str) -> Iterator[tuple[Any, Any]]:
        """Each batch's inputs and truth. The next is made while this one is in use."""
        with ThreadPoolExecutor(1) as thread:
            coming = thread.submit(self._task.feed, batches[0], rng)
            for number in tracked(range(len(batches)), stage or "Training"):
                inputs = coming.result()
                if number + 1 < len(batches):
                    coming = thread.submit(self._task.feed, batches[number + 1], rng)
                yield inputs, self._task.truth[batches[number]]

    def _measure(self, inputs: Any, truth: Any, training: bool) -> Any:
        """The batch's summed loss and its number of right answers."""
        targets = tf.one_hot(truth, self._task.classes)
        logits, losses = self._network.losses(inputs, targets, self._step.label_smoothing, training)
        if training:
            losses *= tf.gather(self._class_weights, truth)
        return tf.stack([tf.reduce_sum(losses), tf.reduce_sum(tf.cast(tf.argmax(logits, 1) == truth, tf.float32))])

    def _descend(self, inputs: Any, truth: Any) -> Any:
        with tf.GradientTape() as tape:
            sums = self._measure(inputs, truth, training=True)
            loss = sums[0] / self._batch_size
        variables = self._network.trainable_variables
        self.optimiser.apply(tape.gradient(loss, variables), variables)
        return sums


def _images_for(step: Step, task: Task, seed: int) -> Task:
    if not step.per_class:
        return task
    rng = np.random.default_rng(seed)
    training, validation = (
        rows[first_of_each(task.truth[rows], wanted, rng)]
        for rows, wanted in zip((task.training, task.validation), step.per_class, strict=True)
    )
    return replace(task, training=training, validation=validation)


def _stage(turn: Turn, recipe: Recipe) -> str:
    step = recipe.steps[turn.step]
    counts = (len(recipe.steps), step.starts, len(step.phases))
    return ", ".join(f"{name} {i + 1}" for name, i, count in zip(turn._fields, turn, counts, strict=False) if count > 1)


def _report(epoch: Epoch, done: int, total: int) -> str:
    stage = f" ({epoch.stage})" if epoch.stage else ""
    left = f", about {math.ceil(epoch.seconds * (total - done) / 60)} min to go" if 1 < done < total else ""
    return (
        f"Epoch {done}/{total}{stage}: loss {epoch.loss:.3f}, "
        f"validation accuracy {epoch.validation_accuracy:.1%}, {epoch.seconds:.0f} s{left}"
    )


def _values(variables: Sequence[Any]) -> Weights:
    return [variable.numpy() for variable in variables]


def _assign(variables: Sequence[Any], values: Weights) -> None:
    for variable, value in zip(variables, values, strict=True):
        variable.assign(value)
