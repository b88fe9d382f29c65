"""MobileNetV3-Small (Howard et al. 2019).

Layers carry the names and the padding of timm's version, so that its weights load by name and mean the same here.
"""

from typing import Any, NamedTuple

import tensorflow as tf
from keras import layers, ops


class _Block(NamedTuple):
    name: str
    kernel: int
    stride: int
    expanded: int  # channels; 0 for no expansion
    squeezed: int  # channels of the squeeze-and-excite gate; 0 for none
    channels: int
    hard_swish: bool


_BLOCKS = [
    _Block("blocks.0.0", 3, 2, 0, 8, 16, False),
    _Block("blocks.1.0", 3, 2, 72, 0, 24, False),
    _Block("blocks.1.1", 3, 1, 88, 0, 24, False),
    _Block("blocks.2.0", 5, 2, 96, 24, 40, True),
    _Block("blocks.2.1", 5, 1, 240, 64, 40, True),
    _Block("blocks.2.2", 5, 1, 240, 64, 40, True),
    _Block("blocks.3.0", 5, 1, 120, 32, 48, True),
    _Block("blocks.3.1", 5, 1, 144, 40, 48, True),
    _Block("blocks.4.0", 5, 2, 288, 72, 96, True),
    _Block("blocks.4.1", 5, 1, 576, 144, 96, True),
    _Block("blocks.4.2", 5, 1, 576, 144, 96, True),
]


class _FusedNormalization(layers.BatchNormalization):  # type: ignore[misc]
    """Keras spells the training pass out in many operators. TensorFlow's single one trains a fifth faster."""

    def call(self, inputs: Any, training: bool | None = None, mask: Any = None) -> Any:
        if not (training and self.trainable):
            return super().call(inputs, training=False)
        outputs, *statistics = tf.compat.v1.nn.fused_batch_norm(inputs, self.gamma, self.beta, epsilon=self.epsilon)
        for moving, now in zip((self.moving_mean, self.moving_variance), statistics, strict=True):
            moving.assign(moving * self.momentum + now * (1 - self.momentum))
        return outputs


def mobilenet_features(scaled: Any) -> Any:
    x = layers.Conv2D(16, 3, strides=2, use_bias=False, name="conv_stem")(layers.ZeroPadding2D(1)(scaled))
    x = _hard_swish(_normalise(x, "bn1"))
    for block in _BLOCKS:
        x = _inverted_residual(x, block)
    x = _hard_swish(_pointwise(x, 576, "blocks.5.0.conv", "blocks.5.0.bn1"))
    return layers.GlobalAveragePooling2D()(x)


def _inverted_residual(inputs: Any, block: _Block) -> Any:
    name, x = block.name, inputs
    activate = _hard_swish if block.hard_swish else ops.relu
    norms = (f"{name}.bn{number}" for number in (1, 2, 3))
    if block.expanded:
        x = activate(_pointwise(x, block.expanded, f"{name}.conv_pw", next(norms)))
    if block.stride > 1:
        x = layers.ZeroPadding2D(block.kernel // 2)(x)
    padding = "valid" if block.stride > 1 else "same"
    x = layers.DepthwiseConv2D(block.kernel, block.stride, padding, use_bias=False, name=f"{name}.conv_dw")(x)
    x = activate(_normalise(x, next(norms)))
    if block.squeezed:
        gate = layers.GlobalAveragePooling2D(keepdims=True)(x)
        gate = layers.Conv2D(block.squeezed, 1, activation="relu", name=f"{name}.se.conv_reduce")(gate)
        x = x * _hard_sigmoid(layers.Conv2D(x.shape[-1], 1, name=f"{name}.se.conv_expand")(gate))
    x = _pointwise(x, block.channels, f"{name}.conv_pwl" if block.expanded else f"{name}.conv_pw", next(norms))
    return x + inputs if x.shape == inputs.shape else x


def _pointwise(x: Any, channels: int, name: str, norm_name: str) -> Any:
    return _normalise(layers.Conv2D(channels, 1, use_bias=False, name=name)(x), norm_name)


def _normalise(x: Any, name: str) -> Any:
    # With a slower momentum, ImageNet's statistics linger for many epochs on dark-field pictures.
    return _FusedNormalization(momentum=0.9, epsilon=1e-5, name=name)(x)


def _hard_sigmoid(x: Any) -> Any:
    return ops.relu6(x + 3.0) * (1 / 6)


def _hard_swish(x: Any) -> Any:
    return x * _hard_sigmoid(x)
