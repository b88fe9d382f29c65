import keras
import numpy as np
import pytest

from plankwatch.classify import devices
from plankwatch_exporters.keras_onnx import Classifier, keras_to_onnx

PIXELS = np.random.default_rng(0).integers(0, 256, (3, 16, 16, 3), np.uint8)


def export(*layers, views=1):
    network = keras.Sequential([keras.Input((16, 16, 3)), keras.layers.Rescaling(1 / 255), *layers])
    network.set_weights([np.random.default_rng(1).normal(0, 0.1, weight.shape) for weight in network.weights])
    model = keras_to_onnx(Classifier(lambda pixels, _: network(pixels), network.weights, 16, views))
    session = devices.open_session(model.SerializeToString(), devices.CPU)
    return network, model.graph, session.run(None, {"pixels": PIXELS, "size_px": np.ones((3, 2), np.float32)})[0]


def test_large_weights_and_layer_normalisation_come_out_clean():
    layers = keras.layers
    network, graph, logits = export(
        layers.Conv2D(256, 16), layers.Flatten(), layers.LayerNormalization(), layers.Dense(4)
    )
    assert logits == pytest.approx(np.array(network(PIXELS)), abs=1e-5)
    assert [value.name for value in graph.input] == ["pixels", "size_px"]
    assert [256, 3, 16, 16] in [list(tensor.dims) for tensor in graph.initializer]
    operators = [node.op_type for node in graph.node]
    assert "LayerNormalization" in operators
    assert "ReduceMean" not in operators


def test_colours_are_scaled_a_row_at_a_time():
    layers = keras.layers
    scaling = layers.Lambda(lambda pixels: pixels * np.float32([1, 2, 3]) + np.float32([0.1, 0.2, 0.3]))
    network, graph, logits = export(scaling, layers.Conv2D(4, 16), layers.Flatten())
    assert logits == pytest.approx(np.array(network(PIXELS)), abs=1e-4)
    shapes = [list(tensor.dims) for tensor in graph.initializer]
    assert (shapes.count([16, 3]), shapes.count([3])) == (2, 0)


@pytest.mark.parametrize("views", [2, 8])
def test_views_are_averaged_inside_the_graph(views):
    network, _, logits = export(keras.layers.Flatten(), keras.layers.Dense(4), views=views)
    turned = [np.rot90(PIXELS, turns, (1, 2)) for turns in (0, 2, 1, 3)]
    pictures = (turned + [picture[:, ::-1] for picture in turned])[:views]
    assert logits == pytest.approx(np.mean([network(picture.copy()) for picture in pictures], axis=0), abs=1e-5)
