"""Builds a recipe's base, with its scaling of the pixels and its pretrained weights."""

import warnings
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from safetensors import SafetensorError

from plankwatch.errors import PlankwatchError
from plankwatch_exporters.scaling import colour_map
from plankwatch_training.networks.dinov2 import PATCH_PX, dinov2_features
from plankwatch_training.networks.mobilenet import mobilenet_features
from plankwatch_training.networks.pretrained import find_weights, is_torch, load_torch_weights
from plankwatch_training.recipes import Recipe

_OWN = {"MobileNetV3Small": mobilenet_features, "DINOv2Small": dinov2_features}


def build_base(recipe: Recipe) -> keras.Model:
    """From pixels of 0 to 255 to features."""
    if recipe.base == "DINOv2Small" and recipe.preprocessing.side_px % PATCH_PX:
        raise PlankwatchError(f"This recipe cuts pictures into patches, so --side-px must be a multiple of {PATCH_PX}.")
    if recipe.base in _OWN and recipe.weights == "keras":
        raise PlankwatchError("Keras has no weights for this recipe. Name a Hugging Face repository or a file.")
    # bfloat16 makes a transformer's large products quicker, and depthwise convolutions three times slower.
    base = _build(recipe, "mixed_bfloat16" if recipe.base == "DINOv2Small" and _has_bfloat16() else "float32")
    try:
        if is_torch(recipe.weights):
            load_torch_weights(base, find_weights(recipe.weights))
        elif recipe.weights not in ("keras", "none"):
            base.load_weights(recipe.weights)
    except (OSError, SafetensorError, KeyError, ValueError) as error:
        raise PlankwatchError(f"{recipe.weights} does not hold this recipe's weights: {str(error)[:300]}") from error
    if recipe.weights == "none":
        _prepare_random(base)
    return base


def in_full_precision(base: keras.Model, recipe: Recipe) -> keras.Model:
    """The base as it is exported."""
    if all(layer.compute_dtype == "float32" for layer in base.layers):
        return base
    full = _build(recipe, "float32")
    full.set_weights(base.get_weights())
    return full


def _build(recipe: Recipe, policy: str) -> keras.Model:
    side = recipe.preprocessing.side_px
    pixels = keras.Input((side, side, 3))
    # Both papers divide by 255 and no more. Weights from PyTorch get the scaling that they were trained with.
    matrix, offset = colour_map("imagenet" if is_torch(recipe.weights) else "0..1", grey=recipe.grey)
    scaled = keras.ops.matmul(pixels, matrix) + offset if recipe.grey else pixels * np.diag(matrix) + offset
    if recipe.base not in _OWN:
        return _application(recipe, scaled)
    keras.config.set_dtype_policy(policy)
    try:
        return keras.Model(pixels, _OWN[recipe.base](scaled))
    finally:
        keras.config.set_dtype_policy("float32")


def _application(recipe: Recipe, scaled: Any) -> keras.Model:
    build = getattr(keras.applications, recipe.base)
    weights = "imagenet" if recipe.weights == "keras" else None
    try:
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # MobileNetV2's, about other sizes
            return build(include_top=False, weights=weights, input_tensor=scaled, input_shape=scaled.shape[1:])
    except ValueError as error:
        raise PlankwatchError(f"{recipe.base} cannot be built at {scaled.shape[1]} px: {error}") from error
    except Exception as error:  # Keras raises a failed download as a bare Exception.
        raise PlankwatchError(
            f"Cannot download Keras's weights for {recipe.base} ({error}). "
            "Fetch that file elsewhere and pass --weights FILE."
        ) from error


def _prepare_random(base: keras.Model) -> None:
    """Keras's defaults suit long runs. In a short one, batch normalisation must follow the weights more closely."""
    for layer in base.layers:
        if isinstance(layer, keras.layers.BatchNormalization):
            layer.momentum = 0.9


def _has_bfloat16() -> bool:
    if gpus := tf.config.list_physical_devices("GPU"):
        return bool(tf.config.experimental.get_device_details(gpus[0]).get("compute_capability", (0, 0)) >= (8, 0))
    cpus = Path("/proc/cpuinfo")
    return cpus.exists() and "avx512_bf16" in cpus.read_text()
