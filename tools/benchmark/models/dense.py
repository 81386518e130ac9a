"""Stacks of dense layers whose weights are variables: a SavedModel past 2 GiB, and a pruned checkpoint."""

from pathlib import Path

import numpy as np
import numpy.typing as npt
import tensorflow as tf


def kernel(random: np.random.Generator, width: int) -> npt.NDArray[np.float32]:
    return random.standard_normal((width, width), np.float32) * np.float32((2 / width) ** 0.5)


def write_saved_model(folder: Path, layers: int, width: int) -> None:
    """Each layer has a per-channel scale and offset to fold, so every weight must be rewritten."""
    random = np.random.default_rng(0)
    module = tf.Module()
    module.kernels = [tf.Variable(kernel(random, width)) for _ in range(layers)]
    module.scales = [tf.Variable(random.uniform(0.8, 1.2, width), dtype=tf.float32) for _ in range(layers)]
    module.offsets = [tf.Variable(random.uniform(-0.1, 0.1, width), dtype=tf.float32) for _ in range(layers)]

    def serve(x: tf.Tensor) -> dict[str, tf.Tensor]:
        for weights, scale, offset in zip(module.kernels, module.scales, module.offsets, strict=True):
            x = tf.nn.relu(tf.matmul(x, weights) * scale + offset)
        return {"y": x}

    signature = tf.function(serve, input_signature=[tf.TensorSpec([None, width], name="x")], autograph=False)
    tf.saved_model.save(module, str(folder), signatures=signature)


def write_pruned_checkpoint(folder: Path, layers: int, width: int) -> None:
    """The variables and names are those of tf.contrib.model_pruning, with half of each kernel masked."""
    v1, random = tf.compat.v1, np.random.default_rng(0)
    values = {}

    def variable(name: str, value: npt.NDArray[np.float32]) -> tf.Variable:
        # The value is loaded later: as an initializer it would be stored in the .meta file too.
        created = v1.get_variable(name, value.shape, initializer=v1.zeros_initializer(), use_resource=False)
        values[created] = value
        return created

    with tf.Graph().as_default(), v1.Session() as session:
        x = v1.placeholder(tf.float32, [None, width], name="x")
        for index in range(layers):
            with v1.variable_scope(f"layer_{index}"):
                dense = kernel(random, width)
                threshold = np.asarray(np.median(np.abs(dense)), np.float32)
                variable("threshold", threshold)
                mask = variable("mask", (np.abs(dense) > threshold).astype(np.float32))
                masked = tf.multiply(mask, variable("weights", dense), name="weights/masked_weight")
                biases = variable("biases", random.uniform(-0.1, 0.1, width).astype(np.float32))
                x = tf.nn.relu(tf.nn.bias_add(tf.matmul(x, masked), biases))
        tf.identity(x, name="y")
        for created, value in values.items():
            created.load(value, session)
        v1.train.Saver(save_relative_paths=True).save(session, str(folder / "model"))
