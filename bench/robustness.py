"""Accuracy of model files on class folders as they are, and with simulated faults of focus and lighting.

Usage: python bench/robustness.py IMAGES MODEL...
"""

import sys
from pathlib import Path

import numpy as np
from PIL import ImageEnhance, ImageFilter

from plankwatch.classify.model import Model
from plankwatch.read.decode import open_picture
from plankwatch.read.folders import list_labelled
from plankwatch.read.preprocess import preprocess, stack

FAULTS = {
    "as they are": lambda picture: picture,
    "blurred by 1 px": lambda picture: picture.filter(ImageFilter.GaussianBlur(1)),
    "at 60% of the light": lambda picture: ImageEnhance.Brightness(picture).enhance(0.6),
}

if len(sys.argv) < 3:
    sys.exit(__doc__)
labelled = list_labelled(Path(sys.argv[1]))
models = [Model(name) for name in sys.argv[2:]]
for fault, change in FAULTS.items():
    pictures = [change(open_picture(path)) for path in labelled]
    for model in models:
        prepared = [preprocess(picture, model.card.preprocessing) for picture in pictures]
        scores = model.score(stack(prepared, model.card.preprocessing))
        found = np.array([c.name for c in model.card.classes])[scores.argmax(axis=1)]
        print(f"{model.name}, {fault}: {np.mean(found == list(labelled.values())):.1%}")
