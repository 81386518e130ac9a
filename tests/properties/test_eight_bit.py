"""One eight-bit op on operands of random ranges stays within the error that its roundings allow."""

import random

import numpy as np
import tensorflow as tf

from properties import checks, generator, layers
from properties.scopes import Scope
from properties.seeds import batches
from support.graphs import v1

SHAPE = (2, 4, 4, 3)
WINDOW = {"strides": layers.ONES, "padding": "SAME"}
# The second operand's shape, the attributes, and how many products an element of the result sums.
OPS = {
    "Conv2D": ((2, 2, 3, 3), WINDOW, 12),
    "MatMul": ((3, 3), {}, 3),
    "Mul": ((3,), {}, 1),
    "Add": ((3,), {}, 0),
    "BiasAdd": ((3,), {}, 0),
    "Relu": (None, {}, 0),
    "Relu6": (None, {}, 0),
    "MaxPool": (None, WINDOW | {"ksize": [1, 2, 2, 1]}, 0),
    "AvgPool": (None, WINDOW | {"ksize": [1, 2, 2, 1]}, 0),
}
# TensorFlow's kernels move both operands into a range this many times wider, and round in float32 at that scale.
HEADROOM = {"BiasAdd": 2**17, "Add": 2**14}


def operand(choose, shape):
    low, high = choose.choice([(-1, 1), (0, 1), (-1, 0), (0.5, 1), (-1, -0.5), (-0.1, 1), (0, 0)])
    return (layers.numbers(choose, shape, low, high) * choose.choice([0.1, 1, 30])).astype(np.float32)


def step(values):
    """Rounding a value and rounding its range's origin each cost half of this. QuantizeV2 widens tiny ranges."""
    return (values.max(initial=0) - values.min(initial=0) + max(1, np.abs(values).max()) / 100) / 255


def check(seed):
    choose = random.Random(seed)
    op = choose.choice(list(OPS))
    shape, attrs, products = OPS[op]
    s = Scope(choose, v1.GraphDef())
    a, b = operand(choose, SHAPE[2:] if op == "MatMul" else SHAPE), operand(choose, shape or ())
    x = generator.placeholder(s, tf.float32, a.shape, a.shape)
    y = s.write(op, [x, s.constant(b, tf.float32)] if shape else [x], x, **attrs)
    checker = checks.Checker(generator.Example(s.graph, [x.name], [y.name], [{x.name: a}]))
    data = checker.transform([checks.EIGHT_BIT])
    assert f"Quantized{op}" in {node.op for node in v1.GraphDef.FromString(data).node}

    (want,), (got,) = checker.expected, checker.run(data)
    if products:
        error = products * (np.abs(a).max() * step(b) + np.abs(b).max() * step(a) + step(a) * step(b))
    else:
        error = step(a) + (step(b) if shape else step(a))  # The other ops round once more within a's range.
    error += 2 * 2**-23 * HEADROOM.get(op, 0) * max(np.abs(a).max(), np.abs(b).max())
    error += step(want) + 2 * error / 255
    np.testing.assert_allclose(got, want, rtol=0, atol=error, err_msg=f"seed {seed}, {op}")


@batches(100)
def test_one_op_stays_within_its_rounding_error(seeds):
    for seed in seeds:
        check(seed)
