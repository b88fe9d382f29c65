"""Every recipe, from random weights and at its smallest size, so that nothing is downloaded."""

import pytest
import tensorflow as tf

from plankwatch.classify.evaluation import evaluate
from plankwatch.classify.model import Model
from plankwatch_training.dataset import Sources
from plankwatch_training.recipes import RECIPES, Changes
from plankwatch_training.train import train
from rig import put_roi
from sorted_images import sort_images

LEAST_SIDES_PX = {"Xception": 71, "InceptionV3": 75, "InceptionResNetV2": 75, "DINOv2Small": 28}


@pytest.fixture(autouse=True)
def unoptimised_graphs():
    """Each graph runs once or twice here, which does not repay TensorFlow for optimising it."""
    tf.config.optimizer.set_experimental_options({"disable_meta_optimizer": True})
    yield
    tf.config.optimizer.set_experimental_options({"disable_meta_optimizer": False})


@pytest.mark.parametrize("name", sorted(RECIPES.keys() - {"default"}))
def test_a_recipe_trains_exports_and_classifies_in_the_daemon(name, ship, tmp_path):
    images, output = sort_images(tmp_path / "sorted", 3), tmp_path / "ours.onnx"
    changes = Changes(epochs=1, weights="none", side_px=LEAST_SIDES_PX.get(RECIPES[name].base, 32), starts=1)
    card = train(Sources(images), output, name, changes)
    assert card.provenance.largest_export_error < 1e-3
    assert evaluate(images, Model(output, "cpu"), print).quality.images == 9
    put_roi(ship.tow)
    ship.run_once(model=output)
    assert ship.rows("SELECT count(*) FROM rois WHERE probability >= 0.33") == [(1,)]
