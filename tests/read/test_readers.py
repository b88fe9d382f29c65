import os
import signal
from contextlib import closing

import numpy as np
import pytest

from live import readers_of
from plankwatch.errors import PlankwatchError
from plankwatch.read import haul
from plankwatch.read.decode import open_picture
from plankwatch.read.preprocess import Preprocessing, preprocess, stack
from plankwatch.read.readers import Readers
from rig import COPEPOD, DIATOM, SNOW, picture, put, tiff

HOW = Preprocessing(side_px=16, fit="pad")


@pytest.fixture
def files(tmp_path):
    picture(SNOW).save(tmp_path / "c.png")
    paths = [put(tmp_path / "a.tif", tiff(COPEPOD)), put(tmp_path / "b.tif", tiff()[:100]), tmp_path / "c.png"]
    return [*paths, tmp_path / "gone.tif", put(tmp_path / "e.tif", tiff(DIATOM))]


def read(readers, files):
    parts, hauls = zip(*readers.read(files), strict=True)
    assert [path for part in parts for path in part] == files
    problems = [reading.problem for found in hauls for reading in found.readings]
    return problems, np.concatenate([found.pictures.pixels for found in hauls])


def test_a_process_gives_the_pixels_that_training_sees_and_a_reason_for_each_other_file(files):
    with closing(Readers(HOW)) as readers:
        problems, pixels = read(readers, files)
    assert problems == [None, "cut short", None, "cannot be read: No such file or directory", None]
    assert np.array_equal(pixels, stack([preprocess(open_picture(path), HOW) for path in files[::2]], HOW).pixels)
    assert not readers_of(os.getpid())


def test_readers_that_were_killed_cost_no_file(files):
    with closing(Readers(HOW, ready=3)) as readers:
        before = read(readers, files)
        assert len(readers_of(os.getpid())) == 3
        for pid in readers_of(os.getpid()):
            os.kill(pid, signal.SIGKILL)
        after = read(readers, files)
    assert after[0] == before[0]
    assert np.array_equal(after[1], before[1])


def test_a_reader_that_cannot_start_is_an_error_and_not_the_files_fault(files, tmp_path, monkeypatch):
    (tmp_path / "PIL.py").write_text("raise ImportError")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    with closing(Readers(HOW)) as readers, pytest.raises(PlankwatchError, match="reader does not start"):
        read(readers, files)


def test_a_slow_haul_ends_after_its_first_file(files, monkeypatch):
    monkeypatch.setattr(haul, "_MOST_S", -1)
    found = haul.read_files([str(path) for path in files], None, HOW)
    assert (len(found.readings), len(found.pictures.pixels), len(found.measures)) == (1, 1, 1)
