"""Images a second through a model file on every core, as the daemon runs it, without reading files.

Usage: python bench/model_speed.py MODEL...
"""

import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from plankwatch.classify.model import Model
from plankwatch.read.preprocess import Prepared

SECONDS = 5


def images_per_s(model):
    side = model.card.preprocessing.side_px
    batch = [Prepared(np.random.default_rng(0).bytes(side * side * 3), 80, 60)] * model.batch_size

    def rate(_):
        model.score(batch)
        started, done = time.perf_counter(), 0
        while time.perf_counter() - started < SECONDS:
            done += len(model.score(batch))
        return done / (time.perf_counter() - started)

    with ThreadPoolExecutor(model.threads) as threads:
        return sum(threads.map(rate, range(model.threads)))


if __name__ == "__main__":
    for source in sys.argv[1:] or sys.exit(__doc__):
        model = Model(source)
        print(f"{source}: {images_per_s(model):,.1f} images/s on {model.provider} with {model.threads} threads")
