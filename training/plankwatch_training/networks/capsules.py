"""The capsule head of Plonus et al. 2021, with the routing and the losses of Sabour et al. 2017."""

from typing import Any

import keras
import tensorflow as tf
from keras import layers, ops

ROUTING_CYCLES = 3
_KERNELS, _PRIMARY_DIMENSIONS, _CLASS_DIMENSIONS = 240, 24, 16
_PRESENT, _ABSENT, _ABSENT_WEIGHT = 0.9, 0.1, 0.5
_RECONSTRUCTION_PX = 48
_RECONSTRUCTION_WEIGHT = 0.392  # Sabour's 0.0005 on a sum over 784 pixels, as a weight on the mean


def squash(vectors: Any) -> Any:
    """Shrinks each vector along the last axis to the length |s|² / (1 + |s|²)."""
    squares = ops.sum(vectors * vectors, axis=-1, keepdims=True)
    return vectors * squares / (1 + squares) / ops.sqrt(squares + 1e-9)


def route(votes: Any) -> Any:
    """Routing by agreement, from (n, primary, classes, dimensions) to each class's vector before its squashing."""
    agreement = ops.zeros_like(votes[..., :1])
    for cycle in range(1, ROUTING_CYCLES + 1):
        total = ops.sum(ops.softmax(agreement, axis=2) * votes, axis=1)
        if cycle < ROUTING_CYCLES:
            agreement += ops.sum(votes * squash(total)[:, None], axis=-1, keepdims=True)
    return total


def class_capsules(features: Any, classes: int) -> Any:
    # The paper's 80 primary capsules follow from neither padding: its 8×8 features give 40 without, and 160 with.
    primary = layers.Conv2D(_KERNELS, 6, strides=2, padding="same")(features)
    primary = squash(layers.Reshape((-1, _PRIMARY_DIMENSIONS))(primary))
    count = primary.shape[1]
    spread = keras.initializers.RandomNormal(stddev=0.25 * classes / count**0.5 / _CLASS_DIMENSIONS**0.5)
    votes = layers.EinsumDense("bpi,pio->bpo", (count, classes * _CLASS_DIMENSIONS), kernel_initializer=spread)(primary)
    return route(layers.Reshape((count, classes, _CLASS_DIMENSIONS))(votes))


def logits_of(vectors: Any) -> Any:
    """The logit of a squashed vector's length is ln |s|²."""
    return ops.log(ops.sum(vectors * vectors, axis=-1) + 1e-9)


def margin_loss(lengths: Any, targets: Any) -> Any:
    present, absent = ops.relu(_PRESENT - lengths) ** 2, ops.relu(lengths - _ABSENT) ** 2
    return ops.sum(targets * present + _ABSENT_WEIGHT * (1 - targets) * absent, axis=1)


def build_decoder(classes: int) -> keras.Model:
    """Draws a small grey picture from the true class's capsule. It only regularises, and is not exported."""
    hidden = [layers.Dense(units, activation="relu") for units in (512, 1024)]
    drawing = layers.Dense(_RECONSTRUCTION_PX**2, activation="sigmoid")
    return keras.Sequential([keras.Input((classes, _CLASS_DIMENSIONS)), layers.Flatten(), *hidden, drawing])


def losses(vectors: Any, targets: Any, pixels: Any, decoder: keras.Model) -> Any:
    small = tf.image.resize(tf.image.rgb_to_grayscale(pixels / 255), (_RECONSTRUCTION_PX,) * 2, "area")
    errors = decoder(squash(vectors) * targets[:, :, None]) - ops.reshape(small, (-1, _RECONSTRUCTION_PX**2))
    return margin_loss(ops.sigmoid(logits_of(vectors)), targets) + _RECONSTRUCTION_WEIGHT * ops.mean(errors**2, axis=1)
