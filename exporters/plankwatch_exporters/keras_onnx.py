"""A Keras network to an ONNX graph that the daemon can run."""

import keras
import onnx
import tensorflow as tf
import tf2onnx

from plankwatch.read.preprocess import Preprocessing
from plankwatch_exporters.onnx_graph import tidy_graph

_OPSET = 17  # From 18 on, tf2onnx cannot move transposes past a mean, and leaves dozens in.


def keras_to_onnx(network: keras.Model, how: Preprocessing, temperature: float) -> onnx.ModelProto:
    """Wrap a network that gives logits: uint8 `pixels` and `size_px` in, calibrated `scores` out, any batch size."""
    signature = [
        tf.TensorSpec((None, how.side_px, how.side_px, 3), tf.uint8, "pixels"),
        tf.TensorSpec((None, 2), tf.float32, "size_px"),
    ]

    def score(pixels: tf.Tensor, size_px: tf.Tensor) -> dict[str, tf.Tensor]:
        logits = network([tf.cast(pixels, tf.float32), size_px], training=False)
        return {"scores": tf.nn.softmax(logits / temperature)}

    function = tf.function(score, input_signature=signature, autograph=False)
    model, _ = tf2onnx.convert.from_function(function, signature, opset=_OPSET)
    return tidy_graph(model)
