"""A base and a head, as the training loop sees them."""

from typing import Any

import keras
from keras import layers

from plankwatch_training.networks import capsules
from plankwatch_training.networks.heads import build_head
from plankwatch_training.recipes import Head

_KERNEL_LAYERS = (layers.Conv2D, layers.DepthwiseConv2D, layers.SeparableConv2D, layers.Dense)


class Network:
    """From `[pixels, size_px]` to logits."""

    def __init__(self, base: keras.Model, kind: Head, classes: int) -> None:
        self.base, self.kind, self.classes = base, kind, classes
        self.head = build_head(kind, base.output.shape[1:], classes)
        self._decoder = capsules.build_decoder(classes) if kind == "capsules" else None
        self._parts = [part for part in (base, self.head, self._decoder) if part]

    @property
    def variables(self) -> list[Any]:
        return [variable for part in self._parts for variable in part.variables]

    @property
    def trainable_variables(self) -> list[Any]:
        return [variable for part in self._parts for variable in part.trainable_variables]

    @property
    def keeps_statistics(self) -> bool:
        return any(isinstance(layer, layers.BatchNormalization) and layer.trainable for layer in self.base.layers)

    def unfreeze(self, top: int | None) -> None:
        """Let the base's last `top` layers with a kernel learn, with all that follows the first of them."""
        places = [index for index, layer in enumerate(self.base.layers) if isinstance(layer, _KERNEL_LAYERS)]
        first = 0 if top is None else places[-top] if top else len(self.base.layers)
        for index, layer in enumerate(self.base.layers):
            layer.trainable = index >= first

    def logits(self, pixels: Any, size_px: Any) -> Any:
        output = self.head([self.base(pixels, training=False), keras.ops.convert_to_tensor(size_px)], training=False)
        return capsules.logits_of(output) if self._decoder else output

    def losses(self, inputs: Any, targets: Any, label_smoothing: float, training: bool) -> tuple[Any, Any]:
        """The logits, and each picture's loss against its one-hot target."""
        pixels, size_px = inputs
        output = self.head([self.base(pixels, training=training), size_px], training=training)
        if self._decoder:
            return capsules.logits_of(output), capsules.losses(output, targets, pixels, self._decoder)
        return output, keras.losses.categorical_crossentropy(targets, output, True, label_smoothing)
