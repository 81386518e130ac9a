"""Random graphs made of the idioms that the rules of optimize_for_inference look for, and of near misses.

Each idiom takes a float tensor of rank 2 to 4 whose last size is known, and returns another. Sizes before the last may
be unknown, and the batch may be empty.
"""

import math
import random

import numpy as np
import tensorflow as tf

from properties.generator import Example
from support.graphs import v1

raw = tf.raw_ops


class Maker:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.numbers = np.random.default_rng(seed)
        self.constants = []

    def pick(self, *options):
        return self.random.choice(options)

    def chance(self, probability):
        return self.random.random() < probability

    def constant(self, *shape, low=-1.0, high=1.0):
        """New, or shared with an earlier reader."""
        alike = [value for key, value in self.constants if key == (shape, low, high)]
        if alike and self.chance(0.15):
            return self.pick(*alike)
        value = tf.constant(self.numbers.uniform(low, high, shape), tf.float32)
        self.constants.append(((shape, low, high), value))
        return value

    def weights(self, *shape):
        size = math.prod(shape[:-1]) ** -0.5
        return self.constant(*shape, low=-size, high=size)

    def operand(self, x, positive=False):
        """A constant that broadcasts against x: by channel, mostly."""
        depth, rank = x.shape[-1], x.shape.rank
        shape = self.pick([], [depth], [depth], [1] * (rank - 1) + [depth], [x.shape[-2] or 1, 1] if rank > 2 else [1])
        return self.constant(*shape, low=0.5 if positive or self.chance(0.6) else -1.5, high=1.5)

    def sizes(self, x):
        """Its sizes, of which some are measured although they are known."""
        return [self.size(x, i) for i in range(x.shape.rank)]

    def size(self, x, axis):
        return x.shape[axis] if x.shape[axis] and self.chance(0.7) else raw.Shape(input=x)[axis]


def reshaped(x, sizes, static):
    y = raw.Reshape(tensor=x, shape=tf.stack(sizes))
    y.set_shape(static)
    return y


def arithmetic(m, x):
    for _ in range(m.pick(1, 2, 3)):
        x = m.pick(
            lambda x: x * m.operand(x),
            lambda x: m.operand(x) * x,
            lambda x: x + m.operand(x),
            lambda x: x - m.operand(x),
            lambda x: m.operand(x) - x,
            lambda x: x / m.operand(x, positive=True),
            lambda x: -x,
            lambda x: x * tf.ones(m.pick([], [x.shape[-1]])),
            lambda x: tf.nn.bias_add(x, m.constant(x.shape[-1])),
            lambda x: raw.Cast(x=x, DstT=tf.float32),
        )(x)
    return x


def activation(m, x):
    return m.pick(
        tf.nn.relu,
        tf.nn.relu,
        tf.tanh,
        tf.nn.gelu,
        lambda x: x * (tf.nn.relu6(x + 3.0) / 6.0),
        lambda x: tf.maximum(x, x * m.pick(0.2, 1.5, -0.2)),
        lambda x: tf.nn.relu(x) + -m.constant(x.shape[-1], low=m.pick(0.1, -1), high=m.pick(0.9, 2)) * tf.nn.relu(-x),
        lambda x: tf.nn.softmax(x + 1e-9),
        lambda x: tf.ensure_shape(x, x.shape),
    )(x)


def dense(m, x):
    depth, units = x.shape[-1], m.pick(2, 4, 6)
    if x.shape.rank == 2:
        y = tf.matmul(x, m.weights(units, depth), transpose_b=True) if m.chance(0.3) else x @ m.weights(depth, units)
    elif m.chance(0.3):
        y = raw.BatchMatMulV2(x=x, y=m.weights(depth, units))
    else:
        y = tf.tensordot(x, m.weights(depth, units), [[x.shape.rank - 1], [0]])
    return tf.nn.bias_add(y, m.constant(units)) if m.chance(0.6) else y


def normalize(m, x):
    depth = x.shape[-1]
    if m.chance(0.2) and x.shape.is_fully_defined():
        rows = tf.reshape(x, [1, -1, depth, 1])
        ones, zeros = tf.ones(rows.shape[1]), tf.zeros(rows.shape[1])
        return tf.reshape(v1.nn.fused_batch_norm(rows, ones, zeros, epsilon=0.1, data_format="NCHW")[0], x.shape)
    if m.chance(0.2) and x.shape.rank == 4:
        statistics = [m.constant(depth), m.constant(depth), m.constant(depth), m.constant(depth, low=0.5)]
        return v1.nn.fused_batch_norm(x, *statistics, is_training=False)[0]
    mean, variance = tf.nn.moments(x, m.pick([-1], [-1], list(range(1, x.shape.rank))), keepdims=True)
    gamma, beta = m.pick(None, m.constant(depth), m.constant(depth)), m.pick(None, m.constant(depth))
    return tf.nn.batch_normalization(x, mean, variance, beta, gamma, 0.1)


def rearrange(m, x):
    """Another rank."""
    sizes, static = m.sizes(x), x.shape.as_list()
    if x.shape.rank == 4 and static[1] == 1:
        return tf.squeeze(x, 1)
    if x.shape.rank < 4 and m.chance(0.4):
        return tf.expand_dims(x, 1)
    if x.shape.rank < 4 and static[-1] % 2 == 0:
        first = -1 if m.chance(0.3) else sizes[0]
        return reshaped(x, [first, *sizes[1:-1], 2, static[-1] // 2], [*static[:-1], 2, static[-1] // 2])
    if x.shape.rank > 2 and static[-2]:
        depth = static[-2] * static[-1]
        return reshaped(x, [*sizes[:-2], depth], [*static[:-2], depth]) if depth <= 64 else x
    return x


def transposed(m, x):
    order = [0, *m.random.sample(range(1, x.shape.rank), x.shape.rank - 1)]
    y = tf.transpose(x, order)
    for _ in range(m.pick(0, 1, 2)):
        y = m.pick(
            tf.tanh,
            lambda y: (
                y + tf.transpose(tf.sin(x), order) if y.shape.is_compatible_with(tf.transpose(x, order).shape) else y
            ),
            lambda y: y * m.constant(y.shape[-1] or 1),
            lambda y: y - tf.reduce_mean(y, m.pick(1, -1), keepdims=True),
        )(y)
    if m.chance(0.2):
        y = tf.concat([y, tf.cos(y)], m.pick(1, -1))
    return tf.transpose(y, np.argsort(order))


def attend(m, x):
    if x.shape.rank != 3:
        return x
    batch, length, _ = m.sizes(x)

    def heads():
        y = (
            raw.BatchMatMulV2(x=x, y=m.weights(x.shape[-1], 4))
            if flat
            else tf.tensordot(x, m.weights(x.shape[-1], 4), 1)
        )
        y = reshaped(y, [batch, -1 if open_length else length, 2, 2], [*x.shape[:2], 2, 2])
        return y + m.constant(2, 2)

    flat, open_length = m.chance(0.5), m.chance(0.3)
    q, k, v = heads(), tf.transpose(heads(), [0, 2, 1, 3]), tf.transpose(heads(), [0, 2, 1, 3])
    scores = m.pick(
        lambda: tf.transpose(k @ tf.transpose(q * 0.7, [0, 2, 3, 1]), [0, 1, 3, 2]),
        lambda: tf.transpose(q, [0, 2, 1, 3]) @ tf.transpose(k, [0, 1, 3, 2]) * 0.7,
    )()
    return reshaped(tf.transpose(tf.nn.softmax(scores) @ v, [0, 2, 1, 3]), [batch, length, 4], [*x.shape[:2], 4])


def convolve(m, x):
    if x.shape.rank == 2:
        return dense(m, x)
    spatial, depth = x.shape.rank - 2, x.shape[-1]
    kernel, padding = m.pick(1, 2, 3, 3, 5), "SAME"
    stride, rate = m.pick((1, 1), (1, 1), (2, 1), (1, 2))
    if m.chance(0.5):
        reach = (kernel - 1) * rate
        before = m.pick(reach // 2, reach // 2, reach, 0)
        x, padding = (
            tf.pad(x, [[0, 0], *[[before, reach - before]] * spatial, [0, 0]]),
            m.pick("VALID", "VALID", "SAME"),
        )
    if spatial == 2 and rate == 1 and m.chance(0.2):
        y = tf.nn.depthwise_conv2d(x, m.weights(kernel, kernel, depth, m.pick(1, 2)), [1, stride, stride, 1], padding)
    elif spatial == 2 and rate == 1 and m.chance(0.25):
        grouped = m.weights(kernel, kernel, m.pick(1, depth // 2 if depth % 2 == 0 else 1), depth)
        return tf.nn.conv2d(x, grouped, stride, padding) * m.constant(depth) + m.constant(depth)
    else:
        y = tf.nn.convolution(x, m.weights(*[kernel] * spatial, depth, m.pick(2, 4)), stride, padding, dilations=rate)
    return tf.nn.bias_add(y, m.constant(y.shape[-1])) if m.chance(0.6) else y


def enlarge(m, x):
    if x.shape.rank != 4 or max(size or 0 for size in x.shape[1:3]) > 6:
        return x
    batch, height, width, _ = m.sizes(x)
    if m.chance(0.4):
        return tf.repeat(tf.repeat(x, m.pick(1, 2, 3), 1), 2, 2)
    kernel = m.pick(2, 2, 3)
    y = tf.nn.conv2d_transpose(
        x, m.weights(kernel, kernel, 2, x.shape[-1]), tf.stack([batch, height * 2, width * 2, 2]), 2
    )
    y.set_shape([x.shape[0], *(size and 2 * size for size in x.shape[1:3]), 2])
    return tf.nn.relu(tf.nn.bias_add(y, m.constant(2)))


def pool(m, x):
    if x.shape.rank == 2:
        return x
    axes = list(range(1, x.shape.rank - 1))
    if m.chance(0.5):
        return m.pick(tf.nn.max_pool, tf.nn.avg_pool)(x, 2, m.pick(1, 2), "SAME")
    mean = reshaped(
        tf.reduce_mean(x, axes),
        [m.size(x, 0), *[1] * len(axes), x.shape[-1]],
        [x.shape[0], *[1] * len(axes), x.shape[-1]],
    )
    return x * (tf.sigmoid(mean) * 0.5) if m.chance(0.7) else mean


def join(m, x):
    y = m.pick(activation, arithmetic)(m, x)
    if x.shape[-1] > 8 or m.chance(0.5):
        return x + y
    return tf.concat([tf.concat([x, y], -1), arithmetic(m, x)], m.pick(-1, x.shape.rank - 1))


IDIOMS = [
    arithmetic,
    arithmetic,
    activation,
    activation,
    dense,
    dense,
    normalize,
    rearrange,
    transposed,
    attend,
    convolve,
    convolve,
    enlarge,
    pool,
    join,
]


def example(seed):
    m = Maker(seed)
    shape = m.pick((2, 4), (2, 5, 4), (2, 8, 4), (2, 4, 4, 2), (2, 2, 3, 4), (2, 6, 5, 3))
    free = m.pick(0, 1, 1, 1, len(shape) - 1)
    with tf.Graph().as_default() as graph:
        x = v1.placeholder(tf.float32, [None] * free + list(shape[free:]), "x")
        for _ in range(m.random.randint(2, 6)):
            x = m.pick(*IDIOMS)(m, x)
        tf.identity(x, "y")
        needed = v1.graph_util.extract_sub_graph(graph.as_graph_def(), ["y"])
    floats = [
        n.name
        for n in needed.node
        if graph.get_operation_by_name(n.name).outputs[0].dtype == tf.float32 and n.name not in "xy"
    ]
    taps = m.random.sample(floats, min(len(floats), m.pick(0, 0, 1, 2)))
    needed.versions.producer = m.pick(tf.version.GRAPH_DEF_VERSION, tf.version.GRAPH_DEF_VERSION, 26)
    shapes = [shape, (1, *shape[1:]), (0, *shape[1:])] if free else [shape]
    if free > 1:
        shapes.append((3, *(size + 1 for size in shape[1:-1]), shape[-1]))
    return Example(
        needed, ["x"], ["y", *taps], [{"x": m.numbers.uniform(-1, 1, each).astype(np.float32)} for each in shapes]
    )
