"""Images a second through a model file on every core, as the daemon runs it, without reading files.

Usage: python bench/model_speed.py MODEL...
"""

import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from plankwatch.classify.model import Model
from plankwatch.read.preprocess import Prepared

SECONDS = 3


def images_per_s(model):
    """By the clock, and by the threads' CPU time, which other programs disturb less."""
    side = model.card.preprocessing.side_px
    batch = [Prepared(np.random.default_rng(0).bytes(side * side * 3), 80, 60)] * model.batch_size

    def rate(_):
        model.score(batch)
        started, worked, done = time.perf_counter(), time.thread_time(), 0
        while time.perf_counter() - started < SECONDS:
            done += len(model.score(batch))
        return done / (time.perf_counter() - started), done / (time.thread_time() - worked)

    with ThreadPoolExecutor(model.threads) as threads:
        return np.sum(list(threads.map(rate, range(model.threads))), axis=0)


if __name__ == "__main__":
    for source in sys.argv[1:] or sys.exit(__doc__):
        model = Model(source)
        rates = "{:,.1f} images/s, or {:,.1f} by CPU time".format(*images_per_s(model))
        print(f"{source}: {rates}, on {model.provider} with {model.threads} threads")
