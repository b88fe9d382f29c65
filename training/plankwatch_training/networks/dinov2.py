"""DINOv2-Small (Oquab et al. 2023), a vision transformer. Layers carry the names of its weights on Hugging Face."""

from typing import Any

import keras
import tensorflow as tf
from keras import layers, ops

PATCH_PX = 14
_WIDTH, _HEADS, _BLOCKS = 384, 6, 12


class Positions(layers.Layer):  # type: ignore[misc]
    """Puts the class token before the patches, and adds each token's place."""

    def build(self, shape: tuple[int, ...]) -> None:
        self.places = self.add_weight((shape[1] + 1, _WIDTH), "random_normal", name="places")

    def call(self, patches: Any) -> Any:
        return ops.pad(patches, ((0, 0), (1, 0), (0, 0))) + self.places


class _Scale(layers.Layer):  # type: ignore[misc]
    def build(self, shape: tuple[int, ...]) -> None:
        self.lambda1 = self.add_weight((_WIDTH,), keras.initializers.Constant(0.1), trainable=False, name="lambda1")

    def call(self, x: Any) -> Any:
        return x * self.lambda1


def dinov2_features(scaled: Any) -> Any:
    """The class token beside the mean of the patches."""
    x = layers.Conv2D(_WIDTH, PATCH_PX, PATCH_PX, name="embeddings.patch_embeddings.projection")(scaled)
    x = Positions(name="embeddings")(layers.Reshape((-1, _WIDTH))(x))
    tokens = x.shape[1]
    x = ops.reshape(x, (-1, _WIDTH))  # oneDNN fuses a dense layer only where its input is a matrix.
    for number in range(_BLOCKS):
        x = _block(x, tokens, f"encoder.layer.{number}")
    x = ops.reshape(_normalise(x, "layernorm"), (-1, tokens, _WIDTH))
    return layers.Concatenate(dtype="float32")([x[:, 0], ops.mean(x[:, 1:], axis=1)])


def pretrained_places(tensors: dict[str, Any], tokens: int) -> Any:
    """The published places, resampled to another number of patches."""
    places = tensors["embeddings.position_embeddings"][0]
    before, now = (round((count - 1) ** 0.5) for count in (len(places), tokens))
    patches = tf.image.resize(places[1:].reshape(before, before, -1), (now, now), "bicubic")
    return tf.concat([places[:1] + tensors["embeddings.cls_token"][0], tf.reshape(patches, (now * now, -1))], 0)


def _block(x: Any, tokens: int, name: str) -> Any:
    def by_head(part: str) -> Any:
        projected = layers.Dense(_WIDTH, name=f"{name}.attention.attention.{part}")(normal)
        return ops.transpose(ops.reshape(projected, (-1, tokens, _HEADS, _WIDTH // _HEADS)), (0, 2, 1, 3))

    normal = _normalise(x, f"{name}.norm1")
    attended = layers.Lambda(_attend)([by_head(part) for part in ("query", "key", "value")])
    attended = ops.reshape(ops.transpose(attended, (0, 2, 1, 3)), (-1, _WIDTH))
    x += _Scale(name=f"{name}.layer_scale1")(layers.Dense(_WIDTH, name=f"{name}.attention.output.dense")(attended))
    hidden = layers.Dense(4 * _WIDTH, name=f"{name}.mlp.fc1")(_normalise(x, f"{name}.norm2"))
    hidden = layers.Lambda(_quick_gelu)(hidden)
    return x + _Scale(name=f"{name}.layer_scale2")(layers.Dense(_WIDTH, name=f"{name}.mlp.fc2")(hidden))


def _attend(parts: list[Any]) -> Any:
    query, key, value = parts
    return tf.nn.softmax(tf.matmul(query, key, transpose_b=True) * (_WIDTH // _HEADS) ** -0.5) @ value


def _quick_gelu(x: Any) -> Any:
    """Within 0.02 of GELU, whose error function would take a sixth of the training time on a CPU."""
    return x * tf.sigmoid(1.702 * x)


def _normalise(x: Any, name: str) -> Any:
    return layers.LayerNormalization(epsilon=1e-6, name=name)(x)
