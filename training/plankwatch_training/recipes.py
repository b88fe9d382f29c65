"""Recipes: everything that one training run depends on, as data."""

import math
from dataclasses import dataclass

from plankwatch.errors import PlankwatchError
from plankwatch.read.preprocess import Preprocessing


@dataclass(frozen=True)
class Recipe:
    preprocessing: Preprocessing
    weights: str  # a Hugging Face repository
    weights_credit: str
    epochs: int
    least_steps: int  # A small set gets more epochs, since it is the steps that fit the network.
    batch_size: int
    learning_rate: float
    weight_decay: float
    label_smoothing: float
    rebalancing: float  # 0 draws classes as often as they occur, 1 draws them all equally often.

    def epochs_for(self, images: int) -> int:
        return max(self.epochs, math.ceil(self.least_steps / math.ceil(images / self.batch_size)))


RECIPES = {
    "default": Recipe(
        preprocessing=Preprocessing(side_px=96),
        weights="timm/mobilenetv3_small_100.lamb_in1k",
        weights_credit="ImageNet weights by Ross Wightman (timm), Apache-2.0",
        epochs=40,
        least_steps=1000,
        batch_size=64,
        learning_rate=2e-3,
        weight_decay=0.05,
        label_smoothing=0.05,
        rebalancing=0.3,
    )
}


def recipe_named(name: str) -> Recipe:
    if name not in RECIPES:
        raise PlankwatchError(f"There is no recipe {name!r}. Choose from: {', '.join(RECIPES)}.")
    return RECIPES[name]
