import onnx
import pytest

from plankwatch.classify import devices
from plankwatch.classify.model import BUILT_IN, Model
from plankwatch.errors import PlankwatchError
from plankwatch.read.preprocess import preprocess, stack
from rig import COPEPOD, DIATOM, SNOW, picture, put_roi, write_model


@pytest.fixture
def driverless_gpu(monkeypatch):
    """ONNX Runtime as it behaves without a working driver: asked for CUDA, it quietly gives the CPU."""
    real = devices.ort.InferenceSession
    monkeypatch.setattr(devices, "gpu_present", lambda: True)
    monkeypatch.setattr(devices.ort, "get_available_providers", lambda: [devices.CUDA, devices.CPU])
    monkeypatch.setattr(devices.ort, "preload_dlls", lambda: None)
    monkeypatch.setattr(devices.ort, "InferenceSession", lambda m, o, **_: real(m, o, providers=[devices.CPU]))


def test_device_cuda_never_runs_on_the_cpu(ship, driverless_gpu):
    put_roi(ship.tow)
    with pytest.raises(PlankwatchError, match="CUDA cannot be used"):
        ship.run_once(device="cuda")
    assert not ship.db.exists()


def test_auto_goes_on_with_an_alarm_when_a_gpu_is_unusable(ship, driverless_gpu):
    put_roi(ship.tow)
    status = ship.run_once(device="auto")
    assert (status.classified, status.provider) == (1, devices.CPU)
    assert "GPU is present" in status.alarms["gpu"]
    assert not ship.run_once(device="cpu").alarms


def test_a_gpu_sees_only_warmed_batch_sizes_and_padding_is_dropped(ship, monkeypatch):
    """The CPU stands in for the GPU."""
    sizes, open_session, probabilities = [], devices.open_session, Model.probabilities
    monkeypatch.setattr(devices, "open_session", lambda model, _: open_session(model, devices.CPU))
    monkeypatch.setattr(Model, "probabilities", lambda m, b: sizes.append(len(b.pixels)) or probabilities(m, b))
    model = Model(ship.model, "cuda")
    warmed = set(sizes)
    pictures = [preprocess(picture(colour), model.card.preprocessing) for colour in (SNOW, COPEPOD, DIATOM)] * 50
    for count in range(1, model.batch_size + 1):
        scores = model.score(stack(pictures[:count], model.card.preprocessing))
        assert scores.argmax(axis=1).tolist() == ([2, 0, 1] * 50)[:count]
    assert set(sizes) == warmed == {1, 8, 32, 128}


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
