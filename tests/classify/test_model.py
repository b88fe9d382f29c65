import onnx
import pytest

from plankwatch.classify.model import BUILT_IN, Model
from plankwatch.errors import PlankwatchError
from rig import write_model


def without_card(path):
    model = onnx.load(write_model(path))
    del model.metadata_props[:]
    onnx.save(model, path)


def with_a_flipped_bit(path):
    data = bytearray(BUILT_IN["demo"].read_bytes())
    data[len(data) // 2] ^= 1
    path.write_bytes(data)


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda path: None, "Cannot read the model"),
        (lambda path: path.write_bytes(write_model(path).read_bytes()[:200]), "damaged"),
        (with_a_flipped_bit, "changed since it was written"),
        (without_card, "without a model card"),
        (lambda path: write_model(path, format_version=2), "Upgrade Plankwatch"),
        (lambda path: write_model(path, gain=float("nan")), "one probability for each"),
        (lambda path: write_model(path, classes=[]), "damaged model card"),
    ],
)
def test_an_unusable_model_is_refused_with_the_cause(tmp_path, spoil, cause):
    spoil(path := tmp_path / "model.onnx")
    with pytest.raises(PlankwatchError, match=cause):
        Model(path, "cpu")


@pytest.mark.parametrize("name", ["demo", "zoolake"])
def test_built_in_models_are_small_calibrated_and_marked(name):
    card = Model(name, "cpu").card
    assert BUILT_IN[name].stat().st_size < 10_000_000
    assert card.notice.startswith("Not a VPR model")
    assert card.law.sample_size
    assert all(c.filter >= 0.5 for c in card.classes)
