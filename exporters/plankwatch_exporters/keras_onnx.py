"""A Keras network to an ONNX graph that the daemon can run."""

import math
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import keras
import onnx
import tensorflow as tf
import tf2onnx

from plankwatch_exporters.onnx_graph import tidy_graph

Logits = Callable[[Any, Any], Any]  # of float `pixels` from 0 to 255, and `size_px`
_OPSET = 17  # From 18 on, tf2onnx cannot move transposes past a mean, and leaves dozens in.
_FLIPS = ((), (1, 2), (1,), (2,))
_LARGE_WEIGHT = 160_000  # numbers
_NO_BACKUPS = "TF2ONNX_CATCH_ERRORS"  # If this is set at all, tf2onnx does not copy the graph before each rewrite.


@dataclass(frozen=True)
class Classifier:
    """A network whose logits are averaged over up to 8 views.

    The views are the picture, its half turn, their mirror images, and the quarter turns of all four.
    """

    network: Logits
    variables: Sequence[keras.Variable]
    side_px: int
    views: int = 1

    def __call__(self, pixels: Any, size_px: Any) -> Any:
        """From uint8 pictures to logits, in Keras."""
        pixels = tf.cast(pixels, tf.float32)
        if self.views == 1:
            return self.network(pixels, size_px)
        pictures = [tf.reverse(pixels, axes) if axes else pixels for axes in _FLIPS[: self.views]]
        pictures += [tf.transpose(picture, (0, 2, 1, 3)) for picture in pictures[: self.views - len(pictures)]]
        logits = self.network(tf.concat(pictures, 0), tf.tile(size_px, (self.views, 1)))
        return tf.reduce_mean(tf.reshape(logits, (self.views, -1, logits.shape[1])), axis=0)


def keras_to_onnx(classifier: Classifier) -> onnx.ModelProto:
    """Takes uint8 `pixels` and `size_px` in batches of any size, and gives `logits`."""
    # tf2onnx holds a dozen copies of each weight, so the large ones pass through it as inputs.
    large = {f"weight{i}": v for i, v in enumerate(classifier.variables) if math.prod(v.shape) >= _LARGE_WEIGHT}
    signature = [
        tf.TensorSpec((None, classifier.side_px, classifier.side_px, 3), tf.uint8, "pixels"),
        tf.TensorSpec((None, 2), tf.float32, "size_px"),
        *(tf.TensorSpec(variable.shape, variable.dtype, name) for name, variable in large.items()),
    ]

    def run(pixels: tf.Tensor, size_px: tf.Tensor, *weights: tf.Tensor) -> dict[str, tf.Tensor]:
        with keras.StatelessScope(list(zip(large.values(), weights, strict=True))):
            return {"logits": classifier(pixels, size_px)}

    function = tf.function(run, input_signature=signature, autograph=False)
    os.environ[_NO_BACKUPS] = "false"
    try:
        model, _ = tf2onnx.convert.from_function(function, signature, opset=_OPSET)
    except Exception:  # With its backups, tf2onnx skips a rewrite that fails.
        del os.environ[_NO_BACKUPS]
        model, _ = tf2onnx.convert.from_function(function, signature, opset=_OPSET)
    return tidy_graph(model, {name: variable.numpy() for name, variable in large.items()})
