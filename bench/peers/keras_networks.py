"""The networks that only Keras can build. TensorFlow takes over its process, so each is called in another."""

import keras
import numpy as np
import tensorflow as tf

from peers.bare import per_s
from plankwatch.classify.card import ModelCard
from plankwatch.classify.classes import ModelClass
from plankwatch.classify.model import Model
from plankwatch.read.decode import open_picture
from plankwatch.read.preprocess import preprocess, stack
from plankwatch.science.shift import PAPER_LAW
from plankwatch_exporters.keras_onnx import Classifier, keras_to_onnx
from plankwatch_exporters.onnx_ends import with_scores
from plankwatch_exporters.precision import to_fp16, to_int8
from plankwatch_training.finish import write_with_card
from plankwatch_training.networks.bases import build_base
from plankwatch_training.networks.network import Network
from plankwatch_training.recipes import Changes, recipe_named

_SPARED = 19  # convolutions, as the accuracy gate chose for a trained one
_FP16 = {"precision": "fp16"}


def efficientnet():
    """EfficientNetV2B0 at 100 px, the network of planktonclass, as an ONNX graph."""
    network = keras.applications.EfficientNetV2B0(
        weights=None, input_shape=(100, 100, 3), classes=35, include_preprocessing=False
    )
    classifier = Classifier(lambda pixels, _: network(pixels, training=False), network.weights, 100)
    return keras_to_onnx(classifier).SerializeToString()


def papers_cnn(rois, folder):
    """Writes the CNN of Plonus et al. 2021 as fp32.onnx, fp16.onnx and int8.onnx. Returns Keras's best rate."""
    recipe = recipe_named("plonus-cnn", Changes(weights="none"))
    network, how = Network(build_base(recipe), "separable", 26), recipe.preprocessing
    classifier = Classifier(network.logits, network.variables, how.side_px)
    batch = stack([preprocess(open_picture(path), how) for path in rois[:32]], how)
    classes = [ModelClass(name=str(n), label=str(n), living=True, filter=0.5, training_count=1) for n in range(26)]
    card, graph = ModelCard(classes=classes, preprocessing=how, law=PAPER_LAW), keras_to_onnx(classifier)
    write_with_card(with_scores(graph, 1), card, folder / "fp32.onnx")
    write_with_card(with_scores(to_int8(graph, [batch.take([0, 1])], _SPARED), 1), card, folder / "int8.onnx")
    half = card.model_copy(update={"provenance": Model("demo", "cpu").card.provenance.model_copy(update=_FP16)})
    write_with_card(with_scores(to_fp16(graph), 1), half, folder / "fp16.onnx")
    compiled = tf.function(classifier.__call__)
    parts = [batch.take(slice(size)) for size in (1, 8, 32)]
    return max(per_s(lambda part=part: len(np.asarray(compiled(*part))), 4) for part in parts)
