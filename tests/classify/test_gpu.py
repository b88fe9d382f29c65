from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image

from plankwatch.classify import devices
from plankwatch.classify.gpu import Gpu
from plankwatch.classify.model import BUILT_IN, Model
from plankwatch.errors import PlankwatchError
from plankwatch.read.preprocess import Preprocessing, preprocess, stack
from rig import COPEPOD, DIATOM, SNOW, picture, put_roi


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


def test_each_gpu_session_sees_one_batch_size_and_padding_is_dropped(ship, monkeypatch):
    """The CPU stands in for the GPU."""
    sizes, open_session, run = defaultdict(set), devices.open_session, devices.ort.InferenceSession.run

    def noting_run(session, outputs, inputs):
        sizes[session].add(len(inputs["pixels"]))
        return run(session, outputs, inputs)

    monkeypatch.setattr(devices, "open_session", lambda model, *_: open_session(model, devices.CPU))
    model = Model(ship.model, "cuda")
    monkeypatch.setattr(devices.ort.InferenceSession, "run", noting_run)
    pictures = [preprocess(picture(colour), model.card.preprocessing) for colour in (SNOW, COPEPOD, DIATOM)] * 100
    for count in range(1, 301):
        scores = model.score(stack(pictures[:count], model.card.preprocessing))
        assert scores.argmax(axis=1).tolist() == ([2, 0, 1] * 100)[:count]
    assert list(sizes.values()) == [{16}, {256}]


@pytest.mark.parametrize(("side_px", "pictures"), [(96, 256), (240, 40), (1024, 2)])
def test_larger_pictures_go_to_a_gpu_in_smaller_batches(ship, monkeypatch, side_px, pictures):
    card = Model(ship.model, "cpu").card.model_copy(update={"preprocessing": Preprocessing(side_px)})
    monkeypatch.setattr(devices, "open_session", lambda *_: None)
    monkeypatch.setattr(Gpu, "run", lambda *_: None)
    assert Gpu(b"", card).batch_size == pictures


@pytest.mark.parametrize(("precision", "use_tf32"), [("fp32", 0), ("fp16", 1)])
def test_only_an_fp16_model_is_given_tensor_cores(driverless_gpu, monkeypatch, precision, use_tf32):
    card, asked, session = Model("demo", "cpu").card, [], devices.ort.InferenceSession
    card = card.model_copy(update={"provenance": card.provenance.model_copy(update={"precision": precision})})
    monkeypatch.setattr(
        devices.ort, "InferenceSession", lambda *given, providers, **_: asked.extend(providers) or session(*given)
    )
    with pytest.raises(RuntimeError, match="could not start"):
        Gpu(BUILT_IN["demo"].read_bytes(), card)
    assert asked == [(devices.CUDA, {"use_tf32": use_tf32})]


@pytest.fixture(scope="module")
def on_a_card():
    if (model := Model("zoolake")).provider != devices.CUDA:
        pytest.skip(model.gpu_problem or "This computer has no NVIDIA card.")
    return model


def test_a_real_card_gives_the_scores_of_the_cpu(on_a_card):
    """Blotches are no class, so their scores lie where rounding shows."""
    how, blotches = on_a_card.card.preprocessing, np.random.default_rng(0).integers(0, 256, (300, 6, 8, 3), np.uint8)
    batch = stack([preprocess(Image.fromarray(each).resize((160, 120)), how) for each in blotches], how)
    expected = Model("zoolake", "cpu").probabilities(batch)
    parts = [slice(-count, None) for count in (1, 256, 16, 17, 300, 2)] * 5
    with ThreadPoolExecutor(8) as threads:
        for part, scores in zip(parts, threads.map(on_a_card.probabilities, map(batch.take, parts)), strict=True):
            assert scores == pytest.approx(expected[part], abs=1e-4)
    assert on_a_card.provider == devices.CUDA


def test_a_real_card_classifies_a_tow(ship, on_a_card):
    for index in range(99):
        put_roi(ship.tow, colour=(COPEPOD, DIATOM, SNOW)[index % 3], index=index)
    status = ship.run_once(device="auto")
    assert (status.provider, status.alarms) == (devices.CUDA, {})
    assert ship.rows("SELECT label FROM rois ORDER BY path") == [("copepod",), ("diatom",), ("snow",)] * 33
