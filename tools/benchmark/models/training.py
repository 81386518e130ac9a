"""Models as training leaves them: a folder with graph.pbtxt and a checkpoint, and a Keras 3 model saved as a module."""

from pathlib import Path

import keras
import numpy as np
import tensorflow as tf

from tools.benchmark.models import dense, networks

LAYERS, WIDTH = 12, 1024
AVERAGE_SCALE = 0.9  # Each moving average is its weight times this.


def write_folder(folder: Path, scale: float = 1.0, streaming: bool = False) -> None:
    """Dense layers whose weights have moving averages. A streaming model also adds each result to its state."""
    v1, random = tf.compat.v1, np.random.default_rng(0)
    with tf.Graph().as_default() as graph, v1.Session() as session:
        x = v1.placeholder(tf.float32, [1, WIDTH], name="x")
        zeros = v1.zeros_initializer()
        kernels = [v1.get_variable(f"kernel_{index}", [WIDTH, WIDTH], initializer=zeros) for index in range(LAYERS)]
        for kernel in kernels:
            x = tf.nn.relu(x @ kernel)
        averages = tf.train.ExponentialMovingAverage(0.9)
        averages.apply(kernels)
        state = v1.get_variable("state", [1, WIDTH], initializer=zeros)
        session.run(tf.group(state.initializer, name="init"))
        tf.identity(state.assign_add(x) if streaming else x, name="y")
        for kernel in kernels:
            value = dense.kernel(random, WIDTH) * scale
            kernel.load(value, session)
            averages.average(kernel).load(value * AVERAGE_SCALE, session)
        v1.train.Saver(save_relative_paths=True).save(session, str(folder / "model"))
        tf.io.write_graph(graph, str(folder), "graph.pbtxt")


def save_as_module(model: keras.Model, folder: Path) -> None:
    serve = tf.function(lambda x: {"y": model(x, training=False)}, input_signature=[networks.input_spec(model)])
    tf.saved_model.save(model, str(folder), signatures=serve)
