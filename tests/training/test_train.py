"""Real training runs, from random weights so that nothing is downloaded."""

import json

import numpy as np
import onnx
import pytest

from plankwatch.classify.evaluation import evaluate
from plankwatch.classify.model import Model
from plankwatch.errors import PlankwatchError
from plankwatch_training import checkpoint
from plankwatch_training.dataset import Sources
from plankwatch_training.finish import Description
from plankwatch_training.recipes import Changes
from plankwatch_training.train import train
from rig import DIATOM, plankwatch, put, put_roi
from sorted_images import sort_images

TINY = Changes(epochs=2, weights="none", side_px=32)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    images = sort_images(folder / "sorted", 100)
    (images / "copepod").rename(images / "calanus <b>")
    put(images / "marine_snow" / "broken.tif", b"")
    put(images / "marine_snow" / "Thumbs.db")
    put(images / "rubbish" / "1.tif")
    options = ("--epochs", 10, "--side-px", 32, "--weights", "none", "--merge", "copepod=calanus <b>")
    done = plankwatch("train", images, "--output", folder / "ours.onnx", "--ignore", "rubbish", *options)
    assert "broken.tif: empty file" in done.stderr
    assert "Epoch 10/10" in done.stderr
    return folder / "ours.onnx"


def test_a_trained_model_has_learnt_its_classes_under_their_old_names_too(trained, tmp_path):
    images = sort_images(tmp_path, 20, seed=1)
    (images / "copepod").rename(images / "calanus <b>")
    assert evaluate(images, Model(trained, "cpu"), print).quality.accuracy >= 0.95


def test_the_card_says_what_the_daemon_needs(trained):
    card = Model(trained, "cpu").card
    described = [(c.name, c.living, c.training_count) for c in card.classes]
    assert described == [("copepod", True, 85), ("diatom é", True, 85), ("marine_snow", False, 85)]
    assert card.validation.images == 45
    assert card.provenance.largest_export_error < 1e-3
    assert [check.sample_size for check in card.law_checks] == [200, 1000, 5000, 50_000, 1_000_000]
    assert np.sum(card.confusion, axis=1).tolist() == [15, 15, 15]
    assert np.trace(card.confusion) / 45 == card.validation.accuracy


def test_only_the_model_and_its_page_are_left(trained):
    assert sorted(path.name for path in trained.parent.iterdir()) == ["ours.html", "ours.onnx", "sorted"]
    page = trained.with_suffix(".html").read_text()
    assert page.count("<img") == 2
    assert "<td>diatom é</td>" in page
    assert "copepod from calanus &lt;b&gt;" in page


def test_model_show_prints_the_card(trained):
    shown = plankwatch("model", "show", trained).stdout
    assert "default, 10 epochs, seed 0" in shown
    assert ["marine_snow", "no", "85"] in [line.split()[:3] for line in shown.splitlines()]
    card = json.loads(plankwatch("model", "show", trained, "--format", "json").stdout)
    assert len(card["curves"]) == 10
    assert card["provenance"]["command"].endswith("--merge 'copepod=calanus <b>'")


def test_the_graph_is_clean(trained):
    graph = onnx.load(trained).graph
    assert [(value.name, value.type.tensor_type.shape.dim[0].dim_param) for value in graph.input] == [
        ("pixels", "batch"),
        ("size_px", "batch"),
    ]
    operators = [node.op_type for node in graph.node]
    assert operators.count("Transpose") <= 2
    assert not {"BatchNormalization", "Clip", "Identity"} & set(operators)


def test_the_daemon_runs_it(trained, ship):
    put_roi(ship.tow, colour=DIATOM)
    ship.run_once(model=trained)
    assert ship.rows("SELECT label FROM rois") == [("diatom é",)]


def test_an_interrupted_run_goes_on_and_ends_as_a_whole_one(tmp_path, monkeypatch):
    monkeypatch.setattr(checkpoint, "WORK_PER_SAVING", 0)
    sources = Sources(sort_images(tmp_path / "sorted", 5))
    changes, said = Changes(epochs=4, weights="none", side_px=32, copies=2), []

    def interrupt(text):
        if text.startswith("Epoch 2/"):
            raise KeyboardInterrupt

    def run(name, say, seed=0):
        return train(sources, tmp_path / name, "kloster-vgg16-1fc", changes, seed=seed, say=say)

    whole = run("whole.onnx", print)
    with pytest.raises(KeyboardInterrupt):
        run("cut.onnx", interrupt)
    with pytest.raises(PlankwatchError, match="other images or settings"):
        run("cut.onnx", print, seed=1)
    resumed = run("cut.onnx", said.append)
    assert [text[:9] for text in said if text.startswith("Epoch")] == ["Epoch 3/4", "Epoch 4/4"]
    assert [epoch.loss for epoch in resumed.curves] == [epoch.loss for epoch in whole.curves]
    assert not (tmp_path / "cut.onnx.unfinished").exists()


def test_doubtful_classes_are_named_before_training(tmp_path):
    images, said = sort_images(tmp_path / "sorted", 3), []
    (images / "copepod").rename(images / "Marine snow")
    with pytest.raises(PlankwatchError, match="weights"):
        train(Sources(images), tmp_path / "ours.onnx", changes=Changes(weights="missing.h5"), say=said.append)
    assert "'Marine snow' and 'marine_snow' are trained as different classes" in said[1]
    assert "under 20 training images: Marine snow, diatom é, marine_snow" in said[2]


def test_two_runs_cannot_share_an_output(tmp_path):
    with checkpoint.work_folder(tmp_path / "ours.onnx") as folder:
        with pytest.raises(PlankwatchError, match="Another run"):
            train(Sources(tmp_path), tmp_path / "ours.onnx")
        assert folder.exists()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"output": "sorted/copepod/0.png"}, "exists"),
        ({"images": "sorted/copepod"}, "no class folders"),
        ({"recipe": "best"}, "no recipe"),
        ({"about": Description(non_living=["snow"])}, "not a class"),
        ({"changes": Changes(weights="missing.safetensors")}, "does not hold this recipe's weights"),
        ({"changes": Changes(copies=2)}, "whose base is frozen"),
        ({"changes": Changes(views=3)}, "1, 2, 4 or 8"),
        ({"recipe": "accurate"}, "multiple of 14"),
        ({"recipe": "plonus-cnn"}, "cannot be built at 32 px"),
    ],
)
def test_a_mistake_stops_it_before_training_and_leaves_no_file(tmp_path, options, cause):
    sort_images(tmp_path / "sorted", 3)
    options = {"images": "sorted", "output": "new.onnx", "changes": TINY} | options
    with pytest.raises(PlankwatchError, match=cause):
        train(Sources(tmp_path / options.pop("images")), tmp_path / options.pop("output"), **options)
    assert [path.name for path in tmp_path.iterdir()] == ["sorted"]
