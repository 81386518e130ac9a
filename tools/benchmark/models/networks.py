"""Keras networks with random weights, frozen or exported."""

from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2


def application(name: str) -> keras.Model:
    """An image classifier of keras.applications that returns logits, which show errors better than a softmax."""
    keras.utils.set_random_seed(0)
    model = getattr(keras.applications, name)(weights=None, classifier_activation=None)
    calibrate(model)
    return model


def calibrate(model: keras.Model) -> None:
    """Randomises each bias, gamma and beta, and gives each batch norm the statistics that its input really has.

    Fresh batch norms do nothing, and random statistics make activations vanish or overflow. Either would hide a wrong
    fold. The betas are positive, since a random network whose ReLUs cut half their input amplifies rounding errors.
    """
    random = np.random.default_rng(0)
    for layer in model.layers:
        if getattr(layer, "bias", None) is not None:
            layer.bias.assign(random.uniform(-0.2, 0.2, layer.bias.shape))
        if isinstance(layer, keras.layers.BatchNormalization):
            layer.momentum = 0.0
            layer.beta.assign(random.uniform(0.5, 1.5, layer.beta.shape))
            if layer.scale:
                layer.gamma.assign(random.uniform(0.4, 1.0, layer.gamma.shape))
    model(random.standard_normal((4, *model.input_shape[1:]), np.float32), training=True)


def bert() -> keras.Model:
    """An encoder of BERT-base's dimensions: 12 layers, 768 wide, 109 million weights."""
    keras.utils.set_random_seed(0)
    layers, length, width = keras.layers, 128, 768

    def add_and_normalize(x: keras.KerasTensor, branch: keras.KerasTensor) -> keras.KerasTensor:
        normalize = layers.LayerNormalization(
            gamma_initializer=keras.initializers.RandomUniform(0.8, 1.2), beta_initializer="random_normal"
        )
        return normalize(x + layers.Dropout(0.1)(branch))

    tokens = keras.Input((length,), dtype="int32")
    positions = keras.ops.cumsum(keras.ops.ones_like(tokens), axis=1) - 1
    x = add_and_normalize(layers.Embedding(30522, width)(tokens), layers.Embedding(512, width)(positions))
    for _ in range(12):
        x = add_and_normalize(x, layers.MultiHeadAttention(12, 64, bias_initializer="random_normal")(x, x))
        hidden = layers.Dense(4 * width, activation="gelu", bias_initializer="random_normal")(x)
        x = add_and_normalize(x, layers.Dense(width, bias_initializer="random_normal")(hidden))
    return keras.Model(tokens, x)


def input_spec(model: keras.Model) -> tf.TensorSpec:
    return tf.TensorSpec(model.input_shape, model.inputs[0].dtype, name="x")


def freeze(model: keras.Model) -> bytes:
    function = tf.function(lambda x: model(x, training=False), autograph=False)
    frozen = convert_variables_to_constants_v2(function.get_concrete_function(input_spec(model)))
    graph = frozen.graph.as_graph_def()
    next(node for node in graph.node if node.name == frozen.outputs[0].op.name).name = "y"
    return bytes(graph.SerializeToString(deterministic=True))


def export(model: keras.Model, folder: Path) -> None:
    archive = keras.export.ExportArchive()
    archive.track(model)
    archive.add_endpoint("serving_default", lambda x: {"y": model(x, training=False)}, [input_spec(model)])
    archive.write_out(str(folder), verbose=False)


def save(model: keras.Model, path: Path) -> None:
    x = keras.Input(model.input_shape[1:], name="x")
    keras.Model(x, {"y": model(x)}).save(path)
