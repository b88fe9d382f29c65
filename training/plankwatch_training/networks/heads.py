"""The layers on top of a base."""

from typing import Any

import keras
from keras import layers, ops

from plankwatch_training.networks.capsules import class_capsules
from plankwatch_training.recipes import Head

_HEAD_GAIN = 5.0  # Under Adam this lets a new layer learn five times as fast as the pretrained ones below it.


def build_head(kind: Head, feature_shape: tuple[int, ...], classes: int) -> keras.Model:
    """From a base's features and the ROI's size to logits, or for `capsules` to one vector for each class."""
    features, size_px = keras.Input(feature_shape), keras.Input((2,))
    x = features
    match kind:
        case "sized":
            x = layers.Dense(256)(_with_size(x, size_px))
            x = layers.Dropout(0.2)(layers.ReLU()(layers.BatchNormalization(momentum=0.9, epsilon=1e-5)(x)))
        case "linear":
            logits = layers.Dense(classes, kernel_initializer="zeros")(_with_size(x, size_px)) * _HEAD_GAIN
            return keras.Model([features, size_px], logits)
        case "separable":
            x = layers.Flatten()(layers.SeparableConv2D(2560, 3, padding="same", activation="relu")(x))
        case "capsules":
            return keras.Model([features, size_px], class_capsules(x, classes))
        case "one-dense" | "two-dense":
            x = layers.Dense(256, activation="relu")(layers.Flatten()(x))
            x = layers.Dense(256, activation="relu")(x) if kind == "two-dense" else x
        case "pooled":
            x = layers.GlobalAveragePooling2D()(x)
    return keras.Model([features, size_px], layers.Dense(classes)(x))


def _with_size(features: Any, size_px: Any) -> Any:
    """Only the ROI's length is used, since its width and height change places as it turns."""
    length = ops.log(ops.max(size_px, axis=1, keepdims=True)) - 4.5  # e^4.5 is 90 px, a usual ROI.
    return layers.Concatenate()(
        [features, layers.Dense(32, activation="relu", bias_initializer="random_normal")(length)]
    )
