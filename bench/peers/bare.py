"""Loops around ONNX Runtime, with nothing of a daemon."""

import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from functools import partial
from multiprocessing import get_context

import numpy as np

from plankwatch.classify import devices
from plankwatch.classify.model import Model
from plankwatch.read.decode import decode, read_file
from plankwatch.read.preprocess import preprocess, stack

CORES = devices.usable_cores()


def per_s(work, seconds=2.0, threads=1):
    """`work` returns how many images it did. Its first call is not timed."""

    def rate(_):
        work()
        started, done = time.perf_counter(), 0
        while time.perf_counter() - started < seconds:
            done += work()
        return done / (time.perf_counter() - started)

    with ThreadPoolExecutor(threads) as pool:
        return sum(pool.map(rate, range(threads)))


def inference_per_s(graph):
    """With no file reading, at the best batch size, and with the better of one session thread and one a core."""
    rates = []
    for inner, outer in ((CORES, 1), (1, CORES)):
        options = devices.ort.SessionOptions()
        options.intra_op_num_threads = inner
        session = devices.ort.InferenceSession(graph, options, providers=[devices.CPU])
        for size in (1, 8, 32):
            feed = {
                value.name: np.ones((size, *value.shape[1:]), np.uint8 if "uint8" in value.type else np.float32)
                for value in session.get_inputs()
            }
            rates.append(per_s(lambda session=session, feed=feed: len(session.run(None, feed)[0]), threads=outer))
    return max(rates)


def limit_per_s(paths, model):
    """Reading, preprocessing and inference alone, in one process a core, without start-up."""
    with ProcessPoolExecutor(CORES, get_context("spawn")) as pool:
        return sum(pool.map(partial(plain_loop_per_s, model, "cpu"), (paths[core::CORES] for core in range(CORES))))


def plain_loop_per_s(source, device, paths):
    """One thread that reads a batch and then scores it."""
    model = Model(source, device)
    how, started = model.card.preprocessing, time.perf_counter()
    for first in range(0, len(paths), model.batch_size):
        pictures = (decode(read_file(path)[0]).picture for path in paths[first : first + model.batch_size])
        model.score(stack([preprocess(picture, how) for picture in pictures], how))
    return len(paths) / (time.perf_counter() - started)
