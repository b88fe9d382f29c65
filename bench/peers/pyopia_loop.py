# /// script
# requires-python = "==3.12.*"
# dependencies = ["pyopia[classification]==2.19.*", "numpy<2.4"]
# ///
"""PyOPIA's classifier with MobileNetV3-Small at 96 px, on the TIFFs below a folder. Prints its ROIs a second.

It needs an environment of its own, which `uv run --script` makes. Start-up is not timed.
"""

import os
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import keras
import numpy as np
from PIL import Image
from pyopia.classify import Classify

CLASSES, SECONDS = 35, 8


def per_s(model, paths):
    classifier = Classify(model)
    classifier.proc_predict(np.zeros((50, 50, 3)))
    started, done = time.perf_counter(), 0
    while time.perf_counter() - started < SECONDS:
        classifier.proc_predict(np.asarray(Image.open(paths[done % len(paths)])) / 255).numpy()
        done += 1
    return done / (time.perf_counter() - started)


if __name__ == "__main__":
    paths, cores = sorted(Path(sys.argv[1]).rglob("roi*.tif")), len(os.sched_getaffinity(0))
    with tempfile.TemporaryDirectory() as folder:
        network = keras.applications.MobileNetV3Small((96, 96, 3), weights=None, classes=CLASSES)
        network.save(model := f"{folder}/network.keras")
        Path(folder, "header.tfl.txt").write_text(",".join(f"class{number}" for number in range(CLASSES)))
        with ProcessPoolExecutor(cores, get_context("spawn")) as pool:
            together = sum(pool.map(partial(per_s, model), [paths] * cores))
        print(max(together, per_s(model, paths)))
