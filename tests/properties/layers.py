"""Random layers. Each takes a scope and a float value, and returns another of moderate magnitude."""

import math

import numpy as np
import tensorflow as tf

ONES = [1, 1, 1, 1]


def numbers(random, shape, low=-1.0, high=1.0):
    return np.random.default_rng(random.getrandbits(32)).uniform(low, high, shape)


def weights(s, x, shape, size=1.0):
    """A constant expression of x's type: new or shared, plain or behind something to fold."""
    shape = tuple(shape)
    known = [v for v in s.visible() if (v.op, v.dtype, v.shape) == ("Const", x.dtype, shape)]
    if known and s.chance(0.3):
        return s.random.choice(known)
    home = s.parent if s.parent and s.chance(0.4) else s
    values = numbers(s.random, shape, -size, size)
    value = home.constant(np.full(shape, size / 2) if s.chance(0.08) else values, x.dtype)
    for op in s.random.choice([[], [], [], [], ["Identity"], ["Identity"], ["Neg"], ["Identity", "Tanh"]]):
        value = home.add(op, value)
    return value


def positive(s, x, shape):
    value = s.add("Abs", weights(s, x, shape)) if s.chance(0.2) else None
    floor = s.constant(numbers(s.random, shape, 0.6, 1.6), x.dtype)
    return s.add("AddV2", value, floor) if value else floor


def channel_step(s, x):
    channels, rank = x.shape[-1], len(x.shape)
    op = s.random.choice(["Mul", "Mul", "AddV2", "Add", "Sub", "RealDiv", "BiasAdd", "Identity", "norm", "norm"])
    if op == "norm":
        return batch_norm(s, x)
    if op == "Identity":
        return s.add(op, x)
    if op == "BiasAdd":
        return s.add(op, x, weights(s, x, [channels]))
    shape = s.random.choice([[channels], [channels], [], [1], [1] * (rank - 1) + [channels], [*x.shape[1:-1], 1]])
    if op == "RealDiv":
        return s.add(op, x, positive(s, x, shape))
    return s.add(op, *s.random.sample([x, weights(s, x, shape)], 2), like=x)


def batch_norm(s, x):
    if len(x.shape) != 4 or x.dtype != tf.float32:
        return x
    operands = [weights(s, x, x.shape[-1:]) for _ in range(3)] + [positive(s, x, x.shape[-1:])]
    op = s.random.choice(["FusedBatchNorm", "FusedBatchNormV2", "FusedBatchNormV3"])
    attrs = {} if op == "FusedBatchNorm" else {"U": tf.float32}
    attrs |= s.random.choice([{}, {"epsilon": 0.1}])
    return s.add(op, x, *operands, is_training=False, **attrs)


def chain(s, x):
    for _ in range(s.random.randrange(4)):
        x = channel_step(s, x)
    return x


def linear(s, x, channels=None):
    """A MatMul or convolution that keeps all but the last dimension."""
    depth = x.shape[-1]
    channels = channels or depth
    shape = (*x.shape[:-1], channels)
    if len(shape) == 2:
        if s.chance(0.3):
            return s.add("MatMul", x, weights(s, x, [channels, depth], depth**-0.5), shape=shape, transpose_b=True)
        return s.add("MatMul", x, weights(s, x, [depth, channels], depth**-0.5), shape=shape)
    window = s.random.choice([(1, 1), (3, 3), (2, 3)])
    size = (math.prod(window) * depth) ** -0.5
    attrs = {"shape": shape, "strides": ONES, "padding": "SAME"}
    if channels % depth == 0 and s.chance(0.25):
        return s.add("DepthwiseConv2dNative", x, weights(s, x, [*window, depth, channels // depth], size), **attrs)
    if s.chance(0.15):
        sizes = s.add("ConcatV2", dimensions(s, x, 0, 3), s.constant([channels]), s.constant(0), shape=[4], N=2)
        return s.add("Conv2DBackpropInput", sizes, weights(s, x, [*window, channels, depth], size), x, like=x, **attrs)
    if s.chance(0.1):
        attrs["dilations"] = [1, 2, 2, 1]
    return s.add("Conv2D", x, weights(s, x, [*window, depth, channels], size), **attrs)


def layer(s, x):
    return chain(s, linear(s, x))


def unary(s, x):
    op = s.random.choice(["Relu", "Relu6", "Tanh", "Identity", "StopGradient", "Snapshot", "CheckNumerics"])
    return s.add(op, x, **({"message": "not finite"} if op == "CheckNumerics" else {}))


def peer(s, x):
    return s.random.choice([x] + [v for v in s.visible() if (v.dtype, v.shape) == (x.dtype, x.shape)])


def binary(s, x):
    return s.add(s.random.choice(["Add", "AddV2", "Sub", "Maximum"]), x, peer(s, x))


def twins(s, x):
    operand = weights(s, x, x.shape[-1:])
    return s.add("Maximum", s.add("Mul", x, operand), s.add(s.random.choice(["Mul", "Sub"]), x, operand))


def identity_n(s, x):
    both = s.add("IdentityN", peer(s, x), x, T=[x.dtype] * 2)
    s.values.append(both.at(1))
    return both.at(1)


def guarded(s, x):
    rank = s.add("Rank", x, shape=(), dtype=tf.int32)
    holds = s.add("Greater", rank, s.constant(0), dtype=tf.bool)
    if s.chance(0.6):
        largest = s.add("Max", x, s.constant(range(len(x.shape))), shape=())
        impossible = s.add("Greater", largest, largest, dtype=tf.bool)
        holds = s.add("LogicalNot", impossible)
    s.guards.append(s.add("Assert", holds, x, T=[x.dtype]).node)
    if s.chance(0.3):
        s.guards.append(s.add("NoOp", like=x).node)
    return s.add("Identity", x)


def cast(s, x, dtype):
    return s.add("Cast", x, dtype=dtype, SrcT=x.dtype, DstT=dtype)


def in_other_type(s, x):
    return cast(s, layer(s, cast(s, x, s.random.choice([tf.float64, tf.float64, tf.float16]))), x.dtype)


def dimensions(s, x, begin, end):
    shape = s.add("Shape", x, shape=[len(x.shape)], dtype=tf.int32)
    bounds = [s.constant([each]) for each in (begin, end, 1)]
    return s.add("StridedSlice", shape, *bounds, shape=[end - begin], Index=tf.int32)


def by_size(s, x):
    size = s.add("Size", x, shape=(), dtype=tf.int32)
    return s.add("AddV2", x, s.add("Sin", cast(s, s.add("FloorMod", size, s.constant(7)), x.dtype)))


def reshaped(s, x, rest):
    sizes = s.add("ConcatV2", dimensions(s, x, 0, 1), s.constant(rest), s.constant(0), shape=[1 + len(rest)], N=2)
    return s.add("Reshape", x, s.constant([-1, *rest]) if s.chance(0.3) else sizes, shape=(x.shape[0], *rest))


def there_and_back(s, x):
    flat = reshaped(s, linear(s, x), [math.prod(x.shape[1:])])
    return chain(s, reshaped(s, chain(s, flat) if s.chance(0.3) else flat, x.shape[1:]))


def flatten(s, x):
    return chain(s, linear(s, reshaped(s, x, [math.prod(x.shape[1:])]), 4))


def concat(s, x):
    parts = [linear(s, x, s.random.randint(1, 3)) for _ in range(2)]
    parts = [s.add("BiasAdd", p, weights(s, p, p.shape[-1:])) if s.chance(0.4) else p for p in parts]
    axis = s.constant(s.random.choice([-1, len(x.shape) - 1]))
    return chain(s, s.add("ConcatV2", *parts, axis, N=2, shape=(*x.shape[:-1], sum(p.shape[-1] for p in parts))))


def split(s, x):
    x = linear(s, x, 4)
    first = s.add("Split", s.constant(len(x.shape) - 1), x, like=x, shape=(*x.shape[:-1], 2), num_split=2)
    s.values.append(first.at(1))
    return s.add("Sub", first.at(1), first)


def resize_pad_conv(s, x):
    if len(x.shape) != 4 or x.dtype != tf.float32:
        return x
    batch, height, width, depth = x.shape
    if s.chance(0.6):
        height, width = s.random.randint(3, 6), s.random.randint(3, 6)
        attrs = s.random.choice([{}, {}, {"align_corners": True}, {"half_pixel_centers": True}])
        x = s.add("ResizeBilinear", x, s.constant([height, width]), shape=(batch, height, width, depth), **attrs)
    if min(height, width) > 1 and s.chance(0.7):
        pads = [[0, 0], *([s.random.randrange(2), s.random.randrange(2)] for _ in range(2)), [0, 0]]
        height, width = height + sum(pads[1]), width + sum(pads[2])
        op, attrs = s.random.choice([("Pad", {}), *(("MirrorPad", {"mode": m}) for m in ("REFLECT", "SYMMETRIC"))])
        x = s.add(op, x, s.constant(pads), shape=(batch, height, width, depth), **attrs)
    window, stride = min(height, width, s.random.randint(1, 3)), s.random.randint(1, 2)
    padding = s.random.choice(["SAME", "VALID"])
    sizes = [(size - (window if padding == "VALID" else 1)) // stride + 1 for size in (height, width)]
    kernel = weights(s, x, [window, window, depth, 3], depth**-0.5 / window)
    attrs = {"strides": [1, stride, stride, 1], "padding": padding}
    return chain(s, s.add("Conv2D", x, kernel, shape=(batch, *sizes, 3), **attrs))


def atrous(s, x):
    if len(x.shape) != 4:
        return x
    batch, height, width, depth = x.shape
    block, extra = s.constant([2, 2]), [height % 2, width % 2]
    inner = [(height + 1) // 2, (width + 1) // 2]
    pads = s.constant([[2, 2 + each] for each in extra])
    blocks = s.add("SpaceToBatchND", x, block, pads, shape=(4 * batch, inner[0] + 2, inner[1] + 2, depth))
    kernel = weights(s, x, [3, 3, depth, depth], depth**-0.5 / 3)
    conv = s.add("Conv2D", blocks, kernel, shape=(4 * batch, *inner, depth), strides=ONES, padding="VALID")
    return chain(s, s.add("BatchToSpaceND", conv, block, s.constant([[0, each] for each in extra]), shape=x.shape))


def pool(s, x):
    if len(x.shape) != 4 or x.dtype != tf.float32:
        return x
    return s.add(s.random.choice(["MaxPool", "AvgPool"]), x, ksize=[1, 2, 2, 1], strides=ONES, padding="SAME")


def neutral(s, x):
    op, operand = s.random.choice([("Mul", 1), ("RealDiv", 1), ("AddV2", 0), ("Sub", 0)])
    operands = [x, s.constant(operand, x.dtype)]
    return s.add(op, *(s.random.sample(operands, 2) if op != "RealDiv" else operands), like=x)


def idle_dropout(s, x):
    shapes = s.add("ShapeN", x, peer(s, x), shape=[len(x.shape)], dtype=tf.int32, N=2)
    shape = s.add("Shape", x, shape=[len(x.shape)], dtype=tf.int32) if s.chance(0.6) else shapes.at(1)
    noise = s.add("StatelessRandomUniform", shape, s.constant([1, 2], tf.int64), like=x, T=tf.int32)
    keeps = s.add("GreaterEqual", noise, s.constant(0, x.dtype), dtype=tf.bool)
    return s.add("Mul", x, cast(s, keeps, x.dtype))


def filled(s, x):
    return s.add(
        "AddV2", x, s.add("Fill", dimensions(s, x, 1, len(x.shape)), weights(s, x, ()), like=x, shape=x.shape[1:])
    )


KEEP_SHAPE = [layer, layer, layer, chain, unary, unary, binary, twins, identity_n, guarded, by_size, there_and_back]
KEEP_SHAPE += [atrous, pool, in_other_type, neutral, idle_dropout, filled]
CHANGE_SHAPE = [flatten, concat, split, resize_pad_conv, resize_pad_conv]
