"""Real training runs, from random weights so that nothing is downloaded."""

import shutil

import numpy as np
import onnx
import pytest
from PIL import Image

from plankwatch.classify.images import evaluate
from plankwatch.classify.model import Model
from plankwatch.errors import PlankwatchError
from plankwatch.read.preprocess import Batch, Preprocessing
from plankwatch_training.dataset import load_sets
from plankwatch_training.train import check_export, train
from rig import COPEPOD, DIATOM, SNOW, plankwatch, put, put_roi

COLOURS = {"copepod": COPEPOD, "diatom é": DIATOM, "marine_snow": SNOW}
SMALL = Preprocessing(side_px=16)


def sort_images(folder, count, seed=0):
    rng = np.random.default_rng(seed)
    for label, colour in COLOURS.items():
        (folder / label).mkdir(parents=True)
        for number in range(count):
            pixels = rng.normal(colour, 20, (*rng.integers(20, 60, 2), 3)).clip(0, 255).astype(np.uint8)
            Image.fromarray(pixels).save(folder / label / f"{number}.png")
    return folder


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    images = sort_images(folder / "sorted", 100)
    put(images / "copepod" / "broken.tif", b"")
    put(images / "copepod" / "Thumbs.db")
    done = plankwatch("train", images, "--output", folder / "ours.onnx", "--epochs", 6, "--weights", "none")
    assert "broken.tif: empty file" in done.stderr
    return folder / "ours.onnx"


def test_a_trained_model_has_learnt_its_classes(trained, tmp_path):
    assert evaluate(sort_images(tmp_path, 20, seed=1), Model(trained, "cpu"), print).accuracy >= 0.95


def test_the_card_says_what_the_daemon_needs(trained):
    card = Model(trained, "cpu").card
    described = [(c.name, c.living, c.training_count) for c in card.classes]
    assert described == [("copepod", True, 85), ("diatom é", True, 85), ("marine_snow", False, 85)]
    assert card.validation.images == 45
    assert card.provenance.largest_export_error < 1e-3
    assert [check.sample_size for check in card.law_checks] == [200, 1000, 5000, 50_000, 1_000_000]


def test_the_daemon_runs_it(trained, ship):
    put_roi(ship.tow, colour=DIATOM)
    ship.run_once(model=trained)
    assert ship.rows("SELECT label FROM rois") == [("diatom é",)]


def test_an_export_that_disagrees_with_keras_is_refused(ship):
    grey = Batch(np.full((1, 16, 16, 3), 9, np.uint8), np.ones((1, 2), np.float32))
    assert check_export(onnx.load(ship.model), grey, np.full((1, 3), 1 / 3))[1] < 1e-6
    with pytest.raises(PlankwatchError, match="differ from Keras"):
        check_export(onnx.load(ship.model), grey, np.array([[0.35, 0.33, 0.32]]))


def test_copies_of_a_picture_never_cross_the_split(tmp_path):
    images = sort_images(tmp_path / "sorted", 20)
    shutil.copytree(images / "copepod", images / "copepod" / "again")
    training, validation = load_sets(images, None, SMALL, np.random.default_rng(0), print)
    assert len(training) + len(validation) == 80
    assert not set(training.fingerprints()) & set(validation.fingerprints())

    others = sort_images(tmp_path / "others", 2, seed=1)
    shutil.copy(images / "copepod" / "7.png", others / "copepod")
    assert len(load_sets(images, others, SMALL, np.random.default_rng(0), print)[1]) == 6


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"output": "sorted/copepod/0.png"}, "exists"),
        ({"images": "sorted/copepod"}, "no class folders"),
        ({"recipe": "best"}, "no recipe"),
        ({"non_living": ["snow"]}, "not a class"),
        ({"weights": "missing.safetensors"}, "does not hold this recipe's weights"),
    ],
)
def test_a_mistake_stops_it_before_training_and_leaves_no_file(tmp_path, options, cause):
    sort_images(tmp_path / "sorted", 3)
    options = {"images": "sorted", "output": "new.onnx", "weights": "none"} | options
    with pytest.raises(PlankwatchError, match=cause):
        train(**options | {key: tmp_path / options[key] for key in ("images", "output")})
    assert [path.name for path in tmp_path.iterdir()] == ["sorted"]
