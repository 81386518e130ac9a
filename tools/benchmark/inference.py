"""Runs a model in TensorFlow. Call these in a child process only."""

from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt
import tensorflow as tf

Array = npt.NDArray[Any]


def read_graph(path: Path) -> tf.compat.v1.GraphDef:
    return tf.compat.v1.GraphDef.FromString(path.read_bytes())


def session_for(graph: tf.Graph, optimizer: bool = False) -> tf.compat.v1.Session:
    config = tf.compat.v1.ConfigProto()
    if not optimizer:
        config.graph_options.rewrite_options.disable_meta_optimizer = True
        config.graph_options.optimizer_options.opt_level = tf.compat.v1.OptimizerOptions.L0
    return tf.compat.v1.Session(graph=graph, config=config)


def load_graph(path: Path, optimizer: bool = False) -> tf.compat.v1.Session:
    with tf.Graph().as_default() as graph:
        tf.import_graph_def(read_graph(path), name="")
    return session_for(graph, optimizer)


def seeded_input(x: tf.Tensor) -> Array:
    """A batch of one for this placeholder: normal floats, or token numbers."""
    random, shape = np.random.default_rng(1), [size or 1 for size in x.shape]
    return random.standard_normal(shape, np.float32) if x.dtype.is_floating else random.integers(0, 30000, shape)


def evaluate(model: Path) -> Array:
    """y on the seeded x, for a GraphDef file, a SavedModel folder or a checkpoint folder."""
    x, y = "x:0", "y:0"
    if model.is_file():
        session = load_graph(model)
        session.run([op for op in session.graph.get_operations() if op.name == "init"])
    else:
        session = session_for(tf.Graph())
        with session.graph.as_default():
            if prefix := tf.train.latest_checkpoint(model):
                tf.compat.v1.train.import_meta_graph(f"{prefix}.meta").restore(session, prefix)
            else:
                meta_graph = tf.compat.v1.saved_model.load(session, ["serve"], str(model))
                signature = meta_graph.signature_def["serving_default"]
                x, y = signature.inputs["x"].name, signature.outputs["y"].name
    return np.asarray(session.run(y, {x: seeded_input(session.graph.get_tensor_by_name(x))}))
