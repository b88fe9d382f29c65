"""Loads timm's weights into Keras layers of the same names."""

from pathlib import Path

import keras
from huggingface_hub import hf_hub_download
from safetensors import SafetensorError
from safetensors.numpy import load_file

from plankwatch.errors import PlankwatchError

_TIMM_NAMES = {
    "kernel": "weight",
    "bias": "bias",
    "gamma": "weight",
    "beta": "bias",
    "moving_mean": "running_mean",
    "moving_variance": "running_var",
}


def fetch_weights(repository: str) -> Path:
    """The repository's weights, downloaded once into Hugging Face's cache."""
    try:
        return Path(hf_hub_download(repository, "model.safetensors"))
    except Exception as error:  # The hub's client lets its HTTP library's errors through.
        raise PlankwatchError(
            f"Cannot download the pretrained weights ({error}). "
            f"Fetch model.safetensors from huggingface.co/{repository} elsewhere and pass --weights FILE."
        ) from error


def load_weights(base: keras.Model, path: Path) -> None:
    try:
        tensors = load_file(path)
        for layer in base.layers:
            # PyTorch keeps kernels as (out, in, height, width), and depthwise ones as (in, 1, height, width).
            axes = (2, 3, 0, 1) if isinstance(layer, keras.layers.DepthwiseConv2D) else (2, 3, 1, 0)
            for weight in layer.weights:
                tensor = tensors[f"{layer.name}.{_TIMM_NAMES[weight.name]}"]
                weight.assign(tensor.transpose(axes) if tensor.ndim == 4 else tensor)
    except (OSError, SafetensorError, KeyError, ValueError) as error:
        raise PlankwatchError(f"{path} does not hold this recipe's weights as safetensors: {error}") from error
