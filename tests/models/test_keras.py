"""What Keras 3 writes with model.export() and tf.saved_model.save."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from keras import layers

from models import saving
from support import graphs


def convolutional(_):
    x = keras.Input((8, 8, 3), name="x")
    h = layers.ReLU()(layers.BatchNormalization()(layers.Conv2D(4, 3, use_bias=False)(x)))
    h = layers.ReLU(6.0)(layers.BatchNormalization()(layers.DepthwiseConv2D(3, padding="same")(h)))
    return x, layers.Dense(3, "softmax")(layers.Dropout(0.5)(layers.GlobalAveragePooling2D()(h)))


def lstm(_, dropout=0.0):
    x = keras.Input((None, 3), name="x")
    return x, layers.Dense(2)(layers.LSTM(4, dropout=dropout)(x))


def lstm_with_dropout(_):
    """Keras draws its mask even for inference, and so advances a seed that no output depends on."""
    return lstm(_, 0.2)


def transformer(_):
    x = keras.Input((5,), dtype="int32", name="x")
    h = layers.Embedding(10, 8, mask_zero=True)(x)
    h = layers.LayerNormalization()(h + layers.MultiHeadAttention(2, 4, dropout=0.1)(h, h, use_causal_mask=True))
    return x, layers.LayerNormalization()(h + layers.Dense(8)(layers.Dense(16, "gelu")(h)))


def text(folder):
    (folder / "vocabulary.txt").write_text("the\ncat\nsat\n")
    x = keras.Input((1,), dtype="string", name="x")
    ids = layers.TextVectorization(vocabulary=str(folder / "vocabulary.txt"), output_sequence_length=4)(x)
    return x, layers.Dense(2)(layers.GlobalAveragePooling1D()(layers.Embedding(5, 4)(ids)))


RANDOM = np.random.RandomState(0)
INPUTS = {
    convolutional: RANDOM.randn(2, 8, 8, 3).astype("f"),
    lstm: RANDOM.randn(2, 6, 3).astype("f"),
    lstm_with_dropout: RANDOM.randn(2, 6, 3).astype("f"),
    transformer: np.int32([[3, 1, 9, 0, 0], [2, 2, 5, 7, 4]]),
    text: np.array([[b"The cat sat down"], [b"cat!"]], object),
}


def export(build, folder):
    x, y = build(folder)
    model = keras.Model(x, {"y": y})
    random = np.random.RandomState(1)
    for weight in model.weights:
        weight.assign(random.uniform(0.5 if "variance" in weight.name else -1, 1, weight.shape))
    model.export(folder / "saved", verbose=False)
    return folder / "saved", saving.served_by_v1(folder / "saved", {"x": INPUTS[build]})


@pytest.mark.parametrize("build", INPUTS)
def test_an_export_is_frozen_verified_and_served(tmp_path, build):
    path, expected = export(build, tmp_path)
    result = saving.frozen(path, verify=True)
    assert result.report.verification.status == "passed", result.report.verification.reason
    assert not result.report.warnings
    graphs.assert_close([expected["y"]], result.run(*result.report.initializers, "y", feeds={"x:0": INPUTS[build]}))
    assert saving.all_ops(result.graph).isdisjoint(saving.CALLS)
    # TensorFlow 2 keeps the path of an asset in a variable.
    assert all(n.attr["dtype"].type == tf.string for n in result.graph.node if n.op in saving.VARIABLES)
    if build is convolutional:
        layer_ops = {"Conv2D": 1, "DepthwiseConv2dNative": 1, "MatMul": 1, "BiasAdd": 3, "Relu": 1, "Relu6": 1}
        assert result.ops() == layer_ops | {"Placeholder": 1, "Const": 7, "Mean": 1, "Softmax": 1}

    folder = saving.resaved(path)
    (tmp_path / "vocabulary.txt").unlink(missing_ok=True)
    assert [file.name for file in folder.glob("assets/*")] == [file.name for file in path.glob("assets/*")]
    for key in ("serve", "serving_default"):
        saving.assert_serves(folder, {"x": INPUTS[build]}, expected, key)


@pytest.mark.parametrize("build", [convolutional, lstm])
def test_a_model_saved_with_tf_saved_model_save(tmp_path, build):
    model = keras.Model(*build(tmp_path))
    tf.saved_model.save(model, str(tmp_path / "saved"))
    result = saving.frozen(tmp_path / "saved", verify=True)
    assert result.report.verification.status == "passed", result.report.verification.reason
    assert saving.all_ops(result.graph).isdisjoint(saving.VARIABLES)
    graphs.assert_close([model(INPUTS[build])], result.run(feeds={f"{result.report.inputs[0]}:0": INPUTS[build]}))
