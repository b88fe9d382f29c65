"""Finds pretrained weights, and loads those that were saved from PyTorch."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import keras
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file

from plankwatch.errors import PlankwatchError
from plankwatch_training.networks.dinov2 import Positions, pretrained_places

_TORCH_NAMES = {
    "kernel": "weight",
    "gamma": "weight",
    "beta": "bias",
    "moving_mean": "running_mean",
    "moving_variance": "running_var",
}


def is_torch(weights: str) -> bool:
    """Whether `weights` is a safetensors file or a Hugging Face repository, and not one of Keras's kinds."""
    return weights not in ("keras", "none") and not weights.endswith((".h5", ".keras"))


def find_weights(weights: str) -> Path:
    """The file itself, or a repository's weights, downloaded once into Hugging Face's cache."""
    if Path(weights).exists() or weights.endswith(".safetensors") or not re.fullmatch(r"\w[\w.-]*/[\w.-]+", weights):
        return Path(weights)
    try:
        return Path(hf_hub_download(weights, "model.safetensors"))
    except Exception as error:  # The hub's client lets its HTTP library's errors through.
        raise PlankwatchError(
            f"Cannot download the pretrained weights ({error}). "
            f"Fetch model.safetensors from huggingface.co/{weights} elsewhere and pass --weights FILE."
        ) from error


def load_torch_weights(base: keras.Model, path: Path) -> None:
    tensors = load_file(path)
    name_of = _torch_namer(tensors)
    for layer in (layer for layer in base.layers if layer.weights):
        if isinstance(layer, Positions):
            layer.places.assign(pretrained_places(tensors, layer.places.shape[0]))
            continue
        name = name_of(layer)
        # PyTorch keeps kernels as (out, in, height, width), and depthwise ones as (in, 1, height, width).
        axes = (2, 3, 0, 1) if isinstance(layer, keras.layers.DepthwiseConv2D) else (2, 3, 1, 0)
        for weight in layer.weights:
            tensor = tensors[f"{name}.{_TORCH_NAMES.get(weight.name, weight.name)}"]
            weight.assign(tensor.transpose(axes) if tensor.ndim == 4 else tensor.T)


def _torch_namer(tensors: dict[str, Any]) -> Callable[[Any], str]:
    """Our own bases name their layers as PyTorch does. VGG's are numbered there, so they go by order."""
    numbers = sorted(int(match[1]) for key in tensors if (match := re.fullmatch(r"features\.(\d+)\.weight", key)))
    return lambda layer: f"features.{numbers.pop(0)}" if numbers else layer.name
