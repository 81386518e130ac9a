"""Random graphs that put the idioms inside functions, loops and branches, beside recurrent layers and state."""

import contextlib

import numpy as np
import tensorflow as tf

from properties import idioms
from properties.generator import Example
from support.graphs import v1
from support.net import switch_and_merge

raw = tf.raw_ops
INITIALIZER = "initialize"


class Maker(idioms.Maker):
    depth = 0  # Of the functions, loops and branches around what is being built.

    @contextlib.contextmanager
    def inside(self):
        """What is made in a body cannot be read after it."""
        constants, self.constants = self.constants, list(self.constants)
        self.depth += 1
        yield
        self.constants = constants
        self.depth -= 1

    def either_form(self):
        return switch_and_merge() if self.depth == 0 and self.chance(0.35) else contextlib.nullcontext()


def square_layer(m, x):
    return tf.nn.bias_add(raw.BatchMatMulV2(x=x, y=m.weights(x.shape[-1], x.shape[-1])), m.constant(x.shape[-1]))


def idle_dropout(m, x):
    return x * tf.cast(tf.random.uniform(raw.Shape(input=x)) >= 0.0, tf.float32)


def gates(m, x):
    half = x.shape[-1] // 2
    if x.shape.rank != 2 or x.shape[-1] % 2:
        return tf.debugging.check_numerics(tf.tanh(x), "") if m.depth == 0 else tf.stop_gradient(x)
    return tf.concat([tf.tanh(x[:, :half]), tf.sigmoid(x[:, half:])], 1)


def body(m, x):
    """Keeps the shape. Some bodies are only built, as a loop that takes no step never runs its own."""
    with m.inside():
        nested = [call, conditional, loop] if m.depth < 2 and tf.inside_function() else []
        for _ in range(m.pick(1, 2, 3)):
            step = m.pick(idioms.arithmetic, idioms.activation, square_layer, idle_dropout, gates, *nested)
            x = tf.ensure_shape(step(m, x, body) if step in nested else step(m, x), x.shape)
        return x


def any_idiom(m, x):
    with m.inside():
        return m.pick(*idioms.IDIOMS)(m, x)


def call(m, x, inner=any_idiom):
    return tf.function(lambda x: inner(m, x), autograph=False)(x)


def conditional(m, x, inner=None):
    """At the top, a branch may keep only part of the batch."""
    size = m.size(x, 0)
    flag = m.pick(lambda: tf.constant(m.chance(0.5)), lambda: tf.greater(size, 1), lambda: tf.equal(size, 2))()
    branches = [lambda: body(m, x), m.pick(lambda: body(m, x), lambda: x, lambda: x if inner else x[:1])]
    m.random.shuffle(branches)
    with m.either_form():
        y = tf.cond(tf.convert_to_tensor(flag), *branches)
    return y if inner else y / tf.cast(raw.Shape(input=y)[0] + 1, tf.float32)


def loop(m, x, _=None):
    steps, invariant = m.pick(0, 1, 3, m.size(x, 0)), tf.cos(x)

    def step(i, h, twin):
        new = tf.tanh(body(m, h) + tf.sin(invariant) * tf.cast(i, tf.float32))
        return i + 1, tf.ensure_shape(new, x.shape), tf.ensure_shape(m.pick(new, twin, h), x.shape)

    with m.either_form():
        _, h, twin = tf.while_loop(lambda i, *_: (i < steps) & (i < steps), step, (0, x, x))
    return m.pick(h, h + twin)


def recurrent(m, x):
    """As Keras writes an LSTM or a plain recurrent layer."""
    if x.shape.rank != 3:
        return x
    units, is_lstm = 2, m.chance(0.6)
    width = 4 * units if is_lstm else units
    kernel, again, bias = m.weights(x.shape[-1], width), m.weights(units, width), m.constant(width)
    by_time = tf.transpose(x, [1, 0, 2])
    steps = tf.shape(by_time)[0]
    inputs = tf.TensorArray(tf.float32, steps).unstack(by_time)
    zeros = tf.zeros([tf.shape(x)[0], units])

    def step(t, outputs, h, c):
        z = tf.nn.bias_add(inputs.read(t) @ kernel + h @ again, bias)
        if is_lstm:
            i, f, g, o = tf.split(z, 4, 1)
            c = tf.sigmoid(f) * c + tf.sigmoid(i) * tf.tanh(g)
        h = tf.sigmoid(o) * tf.tanh(c) if is_lstm else tf.tanh(z)
        return t + 1, outputs.write(t, h), h, c

    start = 0, tf.TensorArray(tf.float32, steps, element_shape=zeros.shape), zeros, tf.zeros_like(tf.tanh(zeros))
    _, outputs, h, _ = tf.while_loop(lambda t, *_: t < steps, step, start, maximum_iterations=steps)
    return m.pick(lambda: h, lambda: outputs.stack()[-1], lambda: tf.transpose(outputs.stack(), [1, 0, 2]))()


def remember(m, x):
    """Uses a variable's value from before or after the call's own update."""
    variable = v1.Variable(np.ones(x.shape[-1], np.float32), use_resource=m.chance(0.5))
    old = m.pick(lambda v: v * 1.0, lambda v: v * 0.5, tf.tanh)(variable)
    with tf.control_dependencies([old]):
        new = v1.assign(variable, tf.sin(old + tf.reduce_sum(x, list(range(x.shape.rank - 1))) / 64))
    with tf.control_dependencies([new]):
        return x + m.pick(old, old, new) * 3.0


def tied(m, x):
    """Two copies of one table of weights, of which no rule can fold either."""
    table = m.numbers.uniform(-1, 1, (300, x.shape[-1])).astype(np.float32)
    rows = [tf.gather(tf.constant(table), raw.Shape(input=x)[0] + shift) for shift in (0, 1)]
    return x * rows[0] + rows[1]


def grouped(m, x):
    """In a function that XLA compiles, as Keras has it, or else bare."""
    if x.shape.rank != 4 or x.shape[-1] != 4:
        return tied(m, x)
    convolve = tf.function(lambda x, w: tf.nn.conv2d(x, w, 1, "SAME"), jit_compile=m.chance(0.1), autograph=False)
    return tf.nn.bias_add(convolve(x, m.weights(3, 3, 2, 4)), m.constant(4))


def keras_lstm(m, x):
    """In the function that marks an LSTM of tf_keras, which takes six arguments."""
    if x.shape.rank != 3 or not x.shape[0]:
        return recurrent(m, x)

    def layer(x, h, c, *weights):
        with m.inside():
            return tf.reduce_sum(recurrent(m, x)) / 8 + h * c + sum(weights)

    marks = {"api_implements": f"lstm_{m.random.getrandbits(32)}", "api_preferred_device": "CPU"}
    function = tf.function(layer, autograph=False, experimental_attributes=marks)
    return function(x, *(m.constant(x.shape[0], 2) for _ in range(5)))


STRUCTURES = [call, conditional, loop, keras_lstm, remember, idle_dropout, gates, grouped]


def example(seed):
    m = Maker(seed)
    shape = m.pick((2, 4), (2, 5, 4), (2, 3, 2), (2, 4, 4, 2), (2, 3, 3, 4))
    free = m.pick(0, 1, 1, len(shape) - 1)
    with tf.Graph().as_default() as graph:
        x = v1.placeholder(tf.float32, [None] * free + list(shape[free:]), "x")
        for _ in range(m.random.randint(2, 4)):
            x = m.pick(*m.pick(STRUCTURES, STRUCTURES, idioms.IDIOMS))(m, x)
        tf.identity(x, "y")
        initializers = (
            [v1.variables_initializer(v1.global_variables(), INITIALIZER).name] if v1.global_variables() else []
        )
    shapes = [shape, (1, *shape[1:]), (3, *(size + (axis < free) for axis, size in enumerate(shape[1:], 1)))]
    feeds = [{"x": m.numbers.uniform(-1, 1, each).astype(np.float32)} for each in (shapes if free else [shape] * 2)]
    return Example(graph.as_graph_def(), ["x"], ["y"], feeds, initializers)
