"""Small labelled sets for the tests of training."""

import numpy as np
from PIL import Image

from rig import COPEPOD, DIATOM, SNOW

COLOURS = {"copepod": COPEPOD, "diatom é": DIATOM, "marine_snow": SNOW}


def put_noise(path, colour, rng):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(rng.normal(colour, 20, (*rng.integers(20, 60, 2), 3)).clip(0, 255).astype(np.uint8)).save(path)
    return path


def sort_images(folder, count, seed=0, colours=COLOURS):
    rng = np.random.default_rng(seed)
    for label, colour in colours.items():
        for number in range(count):
            put_noise(folder / label / f"{number}.png", colour, rng)
    return folder
