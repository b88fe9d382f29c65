"""Recipes: everything that one training run depends on, as data."""

import math
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

from plankwatch.errors import PlankwatchError
from plankwatch.read.preprocess import Preprocessing

Head = Literal["sized", "linear", "separable", "capsules", "one-dense", "two-dense", "pooled"]


@dataclass(frozen=True)
class Augmentation:
    """The largest changes. Every picture is also turned by any angle, and every other one mirrored."""

    shift: float  # as a share of the side
    shear: float
    zoom: float
    fill: Literal["background", "nearest"]
    gain: float = 0  # This and the next three are natural logarithms of factors.
    tint: float = 0
    gamma: float = 0
    saturation: float = 0
    blurred_share: float = 0


@dataclass(frozen=True)
class Phase:
    epochs: int
    trainable: int | None = None  # how many of the base's top layers with a kernel learn; None for all


@dataclass(frozen=True)
class Step:
    """A stretch of training with one head and one choice of images. The base carries over from the step before."""

    head: Head
    phases: tuple[Phase, ...]
    learning_rate: float
    schedule: Literal["cosine", "plateau", "constant"]
    keep_best: bool = False  # end on the epoch with the best validation accuracy, not on the last
    per_class: tuple[int, int] | None = None  # training and validation images, for a balanced step
    starts: int = 1
    class_weights: bool = False
    rebalancing: float = 0  # 0 draws classes as often as they occur, 1 draws them all equally often.
    weight_decay: float = 0
    label_smoothing: float = 0


@dataclass(frozen=True)
class Recipe:
    summary: str
    base: str  # MobileNetV3Small, DINOv2Small, or a name in keras.applications
    weights: str  # a Hugging Face repository, or "keras" for the ImageNet weights that Keras downloads
    preprocessing: Preprocessing
    augmentation: Augmentation
    steps: tuple[Step, ...]
    batch_size: int
    least_batches: int = 0  # A small set gets more epochs, since it is the batches that fit the network.
    finds_margin: bool = False  # cut off the empty margin that the training images share
    grey: bool = False
    views: int = 1  # turned and mirrored copies whose logits the exported model averages
    copies: int | None = None  # run a frozen base on only this many versions of each picture


@dataclass(frozen=True)
class Changes:
    """What a user changes in a recipe. None leaves it as it is."""

    epochs: int | None = None  # of each phase
    weights: str | None = None  # also a file, or "none"
    side_px: int | None = None
    middle_share: float | None = None
    batch_size: int | None = None
    learning_rate: float | None = None
    starts: int | None = None
    views: int | None = None
    copies: int | None = None


_PAPERS = Augmentation(shift=0.1, shear=0.1, zoom=0.1, fill="nearest")  # Neither paper prints its ranges.
_OURS = Augmentation(
    shift=0.05,
    shear=0.06,
    zoom=0.15,
    fill="background",
    gain=0.3,
    tint=0.06,
    gamma=0.2,
    saturation=0.2,
    blurred_share=0.15,
)
_FINE_TUNING = Step("sized", (Phase(50),), 1.5e-3, "cosine", rebalancing=0.3, weight_decay=0.05, label_smoothing=0.05)


def _plonus_step(head: Head, *phases: tuple[int, int], balanced: bool = False, starts: int = 1) -> Step:
    """A row group of the paper's table of phases: (epochs, trainable layers)."""
    return Step(
        head,
        tuple(Phase(*phase) for phase in phases),
        5e-5 if head == "capsules" else 2e-5,
        "plateau",
        keep_best=True,
        per_class=(100, 10) if balanced else None,
        starts=starts,
        class_weights=not balanced,
    )


def _plonus(name: str, *later: Step) -> Recipe:
    first = _plonus_step("separable", (7, 2), (7, 11), (7, 20), (7, 29), balanced=True, starts=100)
    how = Preprocessing(side_px=240, fit="centre", fill="median")
    return Recipe(
        f"The {name} of Plonus et al. 2021", "Xception", "keras", how, _PAPERS, (first, *later), 32, grey=True
    )


def _kloster(base: str, head: Head, side_px: int, weights: str = "keras") -> Recipe:
    step = Step(head, (Phase(50, trainable=0),), 1e-3, "constant")
    summary = f"Kloster et al. 2020: frozen {base}, {head} head"
    return Recipe(summary, base, weights, Preprocessing(side_px=side_px), _PAPERS, (step,), 32)


RECIPES = {
    "default": Recipe(
        "MobileNetV3-Small, which is quick on any CPU",
        "MobileNetV3Small",
        "timm/mobilenetv3_small_100.lamb_in1k",
        Preprocessing(side_px=96, fit="pad"),
        _OURS,
        (_FINE_TUNING,),
        batch_size=64,
        least_batches=1500,
        finds_margin=True,
    ),
    "accurate": Recipe(
        "DINOv2-Small, averaged over two views, for a ship with a GPU",
        "DINOv2Small",
        "facebook/dinov2-small",
        Preprocessing(side_px=112, fit="pad"),
        _OURS,
        (replace(_FINE_TUNING, head="linear", phases=(Phase(8, trainable=54),), learning_rate=6e-5),),
        batch_size=32,
        least_batches=500,
        finds_margin=True,
        views=2,
    ),
    "plonus-cnn": _plonus("CNN", _plonus_step("separable", (3, 2), (3, 11), (3, 20), (3, 29), (5, 35))),
    "plonus-capsnet": _plonus(
        "CapsNet",
        _plonus_step("capsules", (7, 2), balanced=True),
        _plonus_step("capsules", (3, 2), (3, 11), (4, 20), (3, 29)),
    ),
    "kloster-vgg16-1fc": _kloster("VGG16", "one-dense", 224, "timm/vgg16.tv_in1k"),
    "kloster-vgg16-2fc": _kloster("VGG16", "two-dense", 224, "timm/vgg16.tv_in1k"),
    "kloster-vgg19-1fc": _kloster("VGG19", "one-dense", 224),
    "kloster-vgg19-2fc": _kloster("VGG19", "two-dense", 224),
    "kloster-xception": _kloster("Xception", "pooled", 299),
    "kloster-densenet": _kloster("DenseNet121", "pooled", 224),
    "kloster-inception-resnet-v2": _kloster("InceptionResNetV2", "pooled", 299),
    "kloster-mobilenet-v2": _kloster("MobileNetV2", "pooled", 224),
    "kloster-inception-v3": _kloster("InceptionV3", "pooled", 299),
}
_CREDITS = {
    "timm/mobilenetv3_small_100.lamb_in1k": "ImageNet weights by Ross Wightman (timm), Apache-2.0",
    "facebook/dinov2-small": "DINOv2 by Meta AI (Oquab et al. 2023), Apache-2.0",
    "timm/vgg16.tv_in1k": "torchvision's ImageNet weights, BSD-3-Clause",
    "keras": "the ImageNet weights of Keras Applications",
}


def recipe_named(name: str, changes: Changes | None = None) -> Recipe:
    if name not in RECIPES:
        raise PlankwatchError(f"There is no recipe {name!r}. Choose from: {', '.join(RECIPES)}.")
    recipe, changes = RECIPES[name], changes or Changes()
    if changes.copies and not is_frozen(recipe):
        raise PlankwatchError(f"--copies is for recipes whose base is frozen, and that of {name} learns.")
    if changes.views not in (None, 1, 2, 4, 8):
        raise PlankwatchError(f"--views is {changes.views}. Choose 1, 2, 4 or 8.")
    unfreeze = changes.weights == "none" and not is_frozen(recipe)  # Random layers have nothing to preserve.
    steps = tuple(
        replace(
            step,
            phases=tuple(Phase(changes.epochs or p.epochs, None if unfreeze else p.trainable) for p in step.phases),
            learning_rate=changes.learning_rate or step.learning_rate,
            starts=changes.starts or step.starts if step.starts > 1 else 1,
        )
        for step in recipe.steps
    )
    how: dict[str, Any] = {"side_px": changes.side_px, "middle_share": changes.middle_share}
    return replace(
        recipe,
        weights=changes.weights or recipe.weights,
        preprocessing=replace(recipe.preprocessing, **{key: value for key, value in how.items() if value}),
        steps=steps,
        batch_size=changes.batch_size or recipe.batch_size,
        least_batches=0 if changes.epochs else recipe.least_batches,
        finds_margin=recipe.finds_margin and not changes.middle_share,
        views=changes.views or recipe.views,
        copies=changes.copies,
    )


def lengthened(recipe: Recipe, images: int) -> Recipe:
    """The recipe with enough epochs for its least number of batches."""
    least = math.ceil(recipe.least_batches / math.ceil(images / recipe.batch_size))
    steps = (replace(s, phases=tuple(replace(p, epochs=max(p.epochs, least)) for p in s.phases)) for s in recipe.steps)
    return replace(recipe, steps=tuple(steps))


def is_frozen(recipe: Recipe) -> bool:
    return all(phase.trainable == 0 for step in recipe.steps for phase in step.phases)


def weights_credit(recipe: Recipe) -> str:
    if recipe.weights in _CREDITS:
        return f"{recipe.weights}: {_CREDITS[recipe.weights]}"
    return Path(recipe.weights).name if Path(recipe.weights).is_file() else recipe.weights
