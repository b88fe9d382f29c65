"""The models and rules of both papers, against what they print."""

from dataclasses import replace

import keras
import numpy as np
import pytest
from PIL import Image
from safetensors.numpy import save_file
from scipy.signal import correlate
from scipy.special import softmax

from plankwatch.errors import PlankwatchError
from plankwatch.read.preprocess import Preprocessing, preprocess
from plankwatch_exporters.scaling import colour_map
from plankwatch_training import checkpoint
from plankwatch_training.fit import Task, fit, turns_of
from plankwatch_training.networks import capsules
from plankwatch_training.networks.bases import build_base
from plankwatch_training.networks.network import Network
from plankwatch_training.recipes import RECIPES, Changes, Phase, Step, recipe_named
from plankwatch_training.schedules import class_weights, plateau_rate


@pytest.fixture(scope="module")
def xception():
    return build_base(replace(RECIPES["plonus-cnn"], weights="none"))


def square(picture, how):
    return np.frombuffer(preprocess(picture, how).pixels, np.uint8).reshape(how.side_px, how.side_px, 3)


def test_the_cnn_has_the_papers_parameters(xception):
    network = Network(xception, "separable", 26)
    assert xception.output.shape[1:] == (8, 8, 2048)
    assert xception.count_params() + network.head.count_params() == 30_385_218


@pytest.mark.parametrize(("top", "block"), [(2, 14), (11, 11), (20, 8), (29, 5), (35, 3)])
def test_the_tabled_phases_unfreeze_from_the_top(xception, top, block):
    Network(xception, "pooled", 2).unfreeze(top)
    convolutions = [layer for layer in xception.layers if "Conv" in type(layer).__name__]
    assert [layer.trainable for layer in convolutions] == [False] * (40 - top) + [True] * top
    assert next(layer for layer in xception.layers if layer.trainable).name.startswith(f"block{block}_")


def test_the_recipes_have_the_tabled_epochs():
    assert len(turns_of(RECIPES["plonus-cnn"])) == 100 * 28 + 17
    assert len(turns_of(recipe_named("plonus-capsnet", Changes(starts=1)))) == 28 + 7 + 13


def test_a_small_roi_is_padded_with_its_median_and_a_large_one_squared_first():
    how = RECIPES["plonus-cnn"].preprocessing
    small = np.full((40, 100, 3), 30, np.uint8)
    small[:, :30] = 200
    expected = np.full((240, 240, 3), 30)
    expected[100:140, 70:170] = small
    assert (square(Image.fromarray(small), how) == expected).all()
    large = square(Image.fromarray(small).resize((480, 192), Image.Resampling.NEAREST), how)
    rows, columns = np.nonzero(large[..., 0] > 115)
    assert (rows.min(), rows.max(), columns.min(), columns.max()) == (72, 167, 0, 71)
    matrix, offset = colour_map("0..1", grey=True)
    assert np.array([255, 0, 255]) @ matrix + offset == pytest.approx([0.299 + 0.114] * 3)


def test_padding_keeps_proportions_and_the_middle():
    pixels = np.full((60, 200, 3), 230, np.uint8)
    pixels[20:40, 90:110] = 0
    dark = square(Image.fromarray(pixels), Preprocessing(side_px=50, fit="pad", middle_share=0.5))[..., 0] < 115
    assert np.argwhere(dark)[[0, -1]].tolist() == [[20, 20], [29, 29]]


def test_class_weights_are_logarithmic():
    assert class_weights(np.array([68_311, 40_000, 100])) == pytest.approx([1, 1, 6.5], abs=0.03)


def test_the_learning_rate_follows_keras_on_a_plateau():
    model = keras.Sequential([keras.Input((1,)), keras.layers.Dense(1)])
    model.compile(keras.optimizers.Adam(1.0))
    callback = keras.callbacks.ReduceLROnPlateau(patience=2, factor=0.6)
    callback.set_model(model)
    losses = [1, 0.9, 0.95, 0.9, 0.8, 0.81, 0.79, 0.8, 0.8, 0.8, 0.8]
    for epoch, loss in enumerate(losses):
        callback.on_epoch_end(epoch, {"val_loss": loss})
        assert plateau_rate(losses[: epoch + 1]) == pytest.approx(float(model.optimizer.learning_rate))
    assert plateau_rate(losses) == pytest.approx(0.6**3)


def test_routing_and_margin_loss_are_sabours():
    votes = np.random.default_rng(0).normal(size=(5, 3, 4)).astype(np.float32)
    agreement = np.zeros((5, 3))
    for _ in range(3):
        total = np.einsum("ij,ijk->jk", softmax(agreement, axis=1), votes)
        norm = np.linalg.norm(total, axis=1, keepdims=True)
        outputs = norm / (1 + norm**2) * total
        agreement += np.einsum("ijk,jk->ij", votes, outputs)
    routed = capsules.route(keras.ops.convert_to_tensor(votes[None]))
    assert np.array(capsules.squash(routed)[0]) == pytest.approx(outputs, abs=1e-5)
    lengths = np.array(keras.ops.sigmoid(capsules.logits_of(routed))[0])
    assert lengths == pytest.approx(np.linalg.norm(outputs, axis=1), abs=1e-5)
    loss = capsules.margin_loss(np.float32([[0.6, 0.3, 0.05]]), np.float32([[1, 0, 0]]))
    assert float(loss[0]) == pytest.approx(0.3**2 + 0.5 * 0.2**2)


class Toy:
    """Two classes on a line. The validation labels are reversed, so each epoch of learning makes them worse."""

    def __init__(self):
        keras.utils.set_random_seed(0)
        self.values = np.linspace(-1, 1, 200, dtype=np.float32)
        self.truth = ((self.values > 0.5) ^ (np.arange(200) % 4 == 0)).astype(np.intp)
        self.task = Task(self.feed, self.truth, 2, np.flatnonzero(np.arange(200) % 4), np.arange(0, 200, 4))
        self.shown = []
        pixels = keras.Input((1, 1, 3))
        self.base = keras.Model(pixels, keras.layers.Dense(8, activation="tanh")(pixels))

    def feed(self, rows, rng):
        if rng:
            self.shown.append(rows)
        return [np.tile(self.values[rows, None, None, None], 3), np.ones((len(rows), 2), np.float32)]

    def fit(self, *steps, say=print, saved=None):
        return fit(self.base, replace(RECIPES["plonus-cnn"], steps=steps, batch_size=10), self.task, 0, say, saved)


def test_starts_begin_alike_on_balanced_images_and_the_best_epoch_of_all_is_kept():
    toy = Toy()
    step = Step("pooled", (Phase(3),), 0.03, "plateau", keep_best=True, per_class=(20, 50), starts=3)
    network, curves = toy.fit(step)
    assert [epoch.stage for epoch in curves[::3]] == ["start 1", "start 2", "start 3"]
    assert np.bincount(toy.truth[np.unique(toy.shown)]).tolist() == [20, 20]
    assert min(epoch.loss for epoch in curves[::3]) > max(epoch.loss for epoch in curves[2::3])
    rows = toy.task.validation
    accuracy = np.mean(np.argmax(network.logits(*toy.feed(rows, None)), axis=1) == toy.truth[rows])
    assert accuracy == pytest.approx(max(epoch.validation_accuracy for epoch in curves))
    assert accuracy > curves[-1].validation_accuracy + 0.05


@pytest.mark.parametrize("epoch", [3, 5, 8, 9])
def test_a_run_resumes_in_any_step_start_and_phase(tmp_path, monkeypatch, epoch):
    monkeypatch.setattr(checkpoint, "WORK_PER_SAVING", 0)
    first = Step("one-dense", (Phase(2, 0), Phase(2, 1)), 0.01, "plateau", keep_best=True, starts=2)
    steps = (first, Step("pooled", (Phase(2),), 0.01, "cosine", class_weights=True))

    def interrupt(text):
        if text.startswith(f"Epoch {epoch}/"):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        Toy().fit(*steps, say=interrupt, saved=checkpoint.Checkpoint(tmp_path, ""))
    resumed, whole = Toy().fit(*steps, saved=checkpoint.Checkpoint(tmp_path, ""))[1], Toy().fit(*steps)[1]
    assert [point.validation_loss for point in resumed] == [point.validation_loss for point in whole]


def test_weights_saved_from_pytorch_mean_the_same_in_keras(tmp_path):
    rng, tensors, before = np.random.default_rng(0), {}, 3
    numbers = (0, 2, 5, 7, 10, 12, 14, 17, 19, 21, 24, 26, 28)
    for number, channels in zip(numbers, (64, 64, 128, 128, 256, 256, 256, *[512] * 6), strict=True):
        tensors[f"features.{number}.weight"] = rng.standard_normal((channels, before, 3, 3), np.float32)
        tensors[f"features.{number}.bias"], before = np.full(channels, number, np.float32), channels
    save_file(tensors, path := tmp_path / "vgg16.safetensors")
    base = build_base(recipe_named("kloster-vgg16-1fc", Changes(weights=str(path), side_px=32)))
    assert [layer.bias.numpy()[0] for layer in base.layers if layer.weights] == list(numbers)

    pixels = rng.uniform(0, 255, (32, 32, 3))
    scaled = ((pixels / 255 - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225)).transpose(2, 0, 1)
    expected = correlate(scaled, tensors["features.0.weight"][7], "valid")[0].clip(0)
    found = keras.Model(base.input, base.get_layer("block1_conv1").output)([pixels[None]])
    assert np.array(found)[0, 1:-1, 1:-1, 7] == pytest.approx(expected, abs=1e-3)


def test_xceptions_weights_come_from_keras_or_from_its_file(tmp_path, monkeypatch):
    published = keras.applications.Xception(include_top=False, weights=None)
    published.save(path := str(tmp_path / "xception_notop.h5"))
    monkeypatch.setattr("keras.src.utils.file_utils.get_file", lambda *_, **__: path)
    for weights in (None, path):
        base = build_base(recipe_named("plonus-cnn", Changes(weights=weights)))
        assert all(np.array_equal(*pair) for pair in zip(base.get_weights(), published.get_weights(), strict=True))

    def offline(*_, **__):
        raise Exception("URL fetch failure")

    monkeypatch.setattr("keras.src.utils.file_utils.get_file", offline)
    with pytest.raises(PlankwatchError, match=r"URL fetch failure.*--weights FILE"):
        build_base(recipe_named("kloster-vgg19-1fc", Changes(side_px=32)))
