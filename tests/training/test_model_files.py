"""Adopting, calibrating and shrinking."""

import keras
import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper
from scipy.special import softmax

from plankwatch.classify.evaluation import evaluate
from plankwatch.classify.model import Model
from plankwatch.errors import PlankwatchError
from plankwatch.read.preprocess import Batch, Preprocessing
from plankwatch_training.adopt import Habits, adopt, read_class_names
from plankwatch_training.card_page import write_page
from plankwatch_training.finish import check_export, validation_logits
from plankwatch_training.rework import check_gate, rework, validation_set
from rig import plankwatch, put, write_model
from sorted_images import COLOURS, sort_images

NAMES = list(COLOURS)
REDDISH = Batch(np.full((1, 16, 16, 3), (110, 100, 10), np.uint8), np.ones((1, 2), np.float32))


@pytest.fixture(scope="module")
def images(tmp_path_factory):
    return sort_images(tmp_path_factory.mktemp("sorted"), 70)


def write_foreign(path, ending=(), batch="n", side=16, bias=0.0):
    """As PyTorch exports: channels first. Its logits are five times the mean of each channel."""
    nodes = [
        helper.make_node("Conv", ["input", "kernel", "bias"], ["mapped"]),
        helper.make_node("GlobalAveragePool", ["mapped"], ["pooled"]),
        helper.make_node("Flatten", ["pooled"], ["x0"]),
    ]
    nodes += [helper.make_node(kind, [f"x{i}"], [f"x{i + 1}"]) for i, kind in enumerate(ending)]
    nodes[-1].output[0] = "scores"
    weights = {"kernel": 5 * np.eye(3, dtype=np.float32)[:, :, None, None], "bias": np.full(3, bias, np.float32)}
    graph = helper.make_graph(
        nodes,
        "foreign",
        [helper.make_tensor_value_info("input", TensorProto.FLOAT, [batch, 3, side, side])],
        [helper.make_tensor_value_info("scores", TensorProto.FLOAT, [batch, 3])],
        [numpy_helper.from_array(value, name) for name, value in weights.items()],
    )
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=7), path)
    return path


def expected_scores(card):
    return softmax(5 * np.array([[110, 100, 10]]) / 255 / card.provenance.temperature, axis=1)


@pytest.mark.parametrize("ending", [(), ("Softmax",), ("LogSoftmax",), ("LogSoftmax", "Exp")])
def test_an_onnx_classifier_is_adopted_whether_it_gives_logits_or_probabilities(images, tmp_path, ending):
    foreign = write_foreign(tmp_path / "foreign.onnx", ending, batch=1)
    card = adopt(foreign, NAMES, Habits("0..1"), images, tmp_path / "ours.onnx")
    assert (card.validation.images, card.validation.accuracy) == (210, 1)
    assert Model(tmp_path / "ours.onnx", "cpu").probabilities(REDDISH) == pytest.approx(expected_scores(card), abs=1e-5)


def test_a_keras_classifier_is_adopted(images, tmp_path):
    dense = keras.layers.Dense(3, "softmax")
    network = keras.Sequential([keras.Input((16, 16, 3)), keras.layers.GlobalAveragePooling2D(), dense])
    dense.set_weights([2.5 * np.eye(3)[::-1], np.zeros(3)])
    network.save(tmp_path / "theirs.keras")
    card = adopt(tmp_path / "theirs.keras", NAMES, Habits("-1..1", bgr=True), images, tmp_path / "ours.onnx")
    assert Model(tmp_path / "ours.onnx", "cpu").probabilities(REDDISH) == pytest.approx(expected_scores(card), abs=1e-5)


@pytest.mark.parametrize(
    ("names", "habits", "side", "cause"),
    [
        (NAMES[::-1], Habits("0..1"), 16, "only 33% .* order of the classes"),
        (NAMES, Habits("0..1", grey=True), 16, "only 33%"),
        ([*NAMES, "larva"], Habits("0..1"), 16, "gives 3 numbers .* has 4 classes"),
        (NAMES * 2, Habits("0..1"), 16, "twice"),
        (NAMES, Habits("0..1"), "any", "Set --side-px"),
        (["a", "b", "c"], Habits("0..1"), 16, "No label"),
    ],
)
def test_a_classifier_that_is_described_wrongly_is_not_adopted(images, tmp_path, names, habits, side, cause):
    with pytest.raises(PlankwatchError, match=cause):
        adopt(write_foreign(tmp_path / "foreign.onnx", side=side), names, habits, images, tmp_path / "ours.onnx")
    assert [path.name for path in tmp_path.iterdir()] == ["foreign.onnx"]


@pytest.mark.parametrize("text", ["a b\r\né\r\n\r\n", "\ufeffa b, e\u0301\n"])
def test_class_names_are_read_by_line_or_by_comma(tmp_path, text):
    assert read_class_names(put(tmp_path / "classes.txt", text.encode())) == ["a b", "é"]


def test_the_commands_adopt_and_shrink(images, tmp_path):
    options = ("--classes", ",".join(NAMES), "--scaling", "imagenet", "--output", "ours.onnx")
    plankwatch("model", "adopt", write_foreign(tmp_path / "foreign.onnx"), images, *options, cwd=tmp_path)
    done = plankwatch(
        "model", "shrink", "ours.onnx", images, "--precision", "fp16", "--output", "16.onnx", cwd=tmp_path
    )
    assert "accuracy goes from 100.0% to 100.0%" in done.stderr
    assert TensorProto.FLOAT16 in {tensor.data_type for tensor in onnx.load(tmp_path / "16.onnx").graph.initializer}
    assert evaluate(images, Model(tmp_path / "16.onnx", "cpu"), print).quality.accuracy == 1


def test_calibrating_again_replaces_the_temperature_and_keeps_the_rest(tmp_path):
    colours = {"copepod": (101, 100, 100), "diatom": (100, 101, 100), "snow": (100, 100, 101)}
    images = sort_images(tmp_path / "sorted", 60, colours=colours)
    first = rework(str(write_model(tmp_path / "bold.onnx", gain=10, notice="Mind")), images, tmp_path / "1.onnx")
    second = rework(str(tmp_path / "1.onnx"), images, tmp_path / "2.onnx")
    assert 2 < first.provenance.temperature < 8
    assert second == first
    assert (second.notice, [c.training_count for c in second.classes]) == ("Mind", [50, 25, 25])
    assert onnx.load(tmp_path / "2.onnx").graph == onnx.load(tmp_path / "1.onnx").graph


def test_int8_is_written_only_if_it_stays_accurate(images, tmp_path):
    for name, bias in (("fine", 0), ("coarse", 5000)):  # Beside so large a bias, 8 bits cannot tell the logits apart.
        adopt(write_foreign(tmp_path / f"{name}.in", bias=bias), NAMES, Habits("0..1"), images, tmp_path / name)
    card = rework(str(tmp_path / "fine"), images, tmp_path / "fine8.onnx", precision="int8")
    assert (card.provenance.precision, card.validation.accuracy) == ("int8", 1)
    assert "QuantizeLinear" in {node.op_type for node in onnx.load(tmp_path / "fine8.onnx").graph.node}
    few = sort_images(tmp_path / "few", 5)
    for model, labelled, cause in (
        ("coarse", images, r"from 100.0% to 33.3%"),
        ("fine8.onnx", images, "int8 already"),
        ("fine", few, "needs 200"),
    ):
        with pytest.raises(PlankwatchError, match=cause):
            rework(str(tmp_path / model), labelled, tmp_path / "no.onnx", precision="int8")
    assert not (tmp_path / "no.onnx").exists()


def test_first_layers_that_int8_would_ruin_stay_in_fp32(images, tmp_path):
    """The first adds a large bias, and the second takes it off again."""
    graph = onnx.load(write_foreign(tmp_path / "plain.in", bias=5000))
    graph.graph.initializer.append(numpy_helper.from_array(np.eye(3, dtype=np.float32)[..., None, None], "same"))
    graph.graph.initializer.append(numpy_helper.from_array(np.full(3, -5000, np.float32), "back"))
    graph.graph.node[0].output[0] = "layer0"
    for number in range(1, 12):
        inputs = [f"layer{number - 1}", "same", *["back"] * (number == 1)]
        graph.graph.node.insert(number, helper.make_node("Conv", inputs, [f"layer{number}"]))
    graph.graph.node[12].input[0] = "layer11"
    onnx.save(graph, tmp_path / "deep.in")
    adopt(tmp_path / "deep.in", NAMES, Habits("0..1"), images, tmp_path / "deep")
    card = rework(str(tmp_path / "deep"), images, tmp_path / "deep8.onnx", precision="int8", say=(said := []).append)
    assert card.validation.accuracy == 1
    assert any("but for the first 2 of 12 convolutions" in line for line in said)


def test_the_gate_notices_the_loss_of_one_rare_class():
    truth = np.array([0] * 998 + [1] * 2)
    with pytest.raises(PlankwatchError, match=r"macro F1 from 1.000 to 0.499"):
        check_gate(truth, np.zeros_like(truth), truth, "int8")


def test_an_export_that_disagrees_with_keras_is_refused(images, ship):
    with validation_set(
        images, NAMES, dict(zip(NAMES, range(3), strict=True)), Preprocessing(side_px=16), print
    ) as data:
        logits = np.log(validation_logits(onnx.load(ship.model), data))
        assert check_export(logits, lambda pixels, _: 0.1 * pixels.mean(axis=(1, 2)), data, print) < 1e-6
        with pytest.raises(PlankwatchError, match="differ from Keras"):
            check_export(logits, lambda pixels, _: 0.02 * pixels.mean(axis=(1, 2)), data, print)


def test_a_page_replaces_only_an_earlier_card(ship, tmp_path):
    card = Model(ship.model, "cpu").card
    for name in ("first", "second"):
        write_page(card, name, tmp_path / "card.html")
    assert "Model second" in (tmp_path / "card.html").read_text()
    with pytest.raises(PlankwatchError, match="left alone"):
        write_page(card, "", put(tmp_path / "thesis.html", b"<html>"))
