"""Small models with variables, in the default graph, for the tests of quantization-aware training."""

import zlib

import numpy as np
import tensorflow as tf

from support.graphs import v1

IMAGES = np.random.default_rng(0).normal(size=[4, 6, 6, 3]).astype(np.float32)


def image():
    return v1.placeholder(tf.float32, [None, 6, 6, 3], name="image")


def weights(name, shape, low=-1.0, **options):
    values = np.random.default_rng(zlib.crc32(name.encode())).uniform(low, 1.0, shape)
    return v1.get_variable(name, shape, initializer=v1.constant_initializer(values), **options)


def conv(x):
    return tf.nn.conv2d(x, weights("weights", [3, 3, 3, 3]), 1, "SAME")


def batch_norm(x, training=False, fused=True, overwrite=False):
    size = [x.shape[-1]]
    gamma, beta = weights("gamma", size), weights("beta", size)
    moving = [weights(name, size, low=0.2, trainable=False) for name in ("mean", "variance")]
    if fused:
        y, *batch = v1.nn.fused_batch_norm(x, gamma, beta, *([] if training else moving), is_training=training)
    else:
        batch = tf.nn.moments(x, [0, 1, 2]) if training else moving
        y = tf.nn.batch_normalization(x, *batch, beta, gamma, 1e-3)
    for old, new in zip(moving, batch, strict=True) if training else ():
        update = old.assign(0.5 * old + 0.5 * new) if overwrite else old.assign_sub(0.5 * (old - new))
        v1.add_to_collection(v1.GraphKeys.UPDATE_OPS, update)
    return y


def quantizers():
    """The scope of each quantizer, with the name of the op that it quantizes."""
    ops = [op for op in v1.get_default_graph().get_operations() if op.type == "FakeQuantWithMinMaxVars"]
    return {op.name.rpartition("/")[0]: op.inputs[0].op.name for op in ops}


def run(fetches):
    """One run from the initial values, with TensorFlow's optimisers on."""
    with v1.Session() as session:
        session.run(v1.global_variables_initializer())
        return session.run(fetches, {"image:0": IMAGES})
