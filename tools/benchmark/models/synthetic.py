"""Frozen graphs of any node count or weight size, written straight as protobuf.

They are made of small residual blocks, with the leftovers that freezing leaves: Identity reads, batch norms both fused
and spelt out, CheckNumerics and summaries that nothing needs.
"""

import itertools
import math
from collections.abc import Sequence

import numpy as np
import numpy.typing as npt
import tensorflow as tf
from tensorflow.core.framework.attr_value_pb2 import AttrValue

FLOAT = AttrValue(type=tf.float32.as_datatype_enum)
INT32 = AttrValue(type=tf.int32.as_datatype_enum)
SIDE = 4
EPSILON = 1e-3
NODES_PER_BLOCK = 56 / 3  # The mean over the three kinds of block.
BLOCKS_PER_TOWER = 3


class Builder:
    """Appends blocks that map a [1, SIDE, SIDE, channels] tensor to another of about the same magnitude."""

    def __init__(self, channels: int, kernel: int, seed: int) -> None:
        self.graph = tf.compat.v1.GraphDef(versions={"producer": tf.version.GRAPH_DEF_VERSION})
        self.channels = channels
        self.kernel = kernel
        self.random = np.random.default_rng(seed)
        self.shape = [1, SIDE, SIDE, channels]
        self.kinds = itertools.cycle([self.fused_conv, self.unfused_conv, self.dense])
        self.node("Placeholder", "x", [], dtype=FLOAT, shape=AttrValue(shape=tf.TensorShape(self.shape).as_proto()))

    def node(self, op: str, name: str, inputs: Sequence[str], **attrs: AttrValue) -> str:
        self.graph.node.add(op=op, name=name, input=inputs, attr=attrs)
        return name

    def op(self, op: str, scope: str, *inputs: str, **attrs: AttrValue) -> str:
        return self.node(op, f"{scope}/{op}", inputs, T=FLOAT, **attrs)

    def const(self, name: str, value: npt.ArrayLike, dtype: AttrValue = FLOAT) -> str:
        array = np.asarray(value, np.float32 if dtype is FLOAT else np.int32)
        self.node("Const", name, [], dtype=dtype)
        tensor = self.graph.node[-1].attr["value"].tensor
        tensor.dtype = dtype.type
        tensor.tensor_shape.SetInParent()
        for size in array.shape:
            tensor.tensor_shape.dim.add(size=size)
        tensor.tensor_content = array.tobytes()
        return name

    def variable(self, name: str, value: npt.ArrayLike) -> str:
        return self.node("Identity", f"{name}/read", [self.const(name, value)], T=FLOAT)

    def per_channel(self, low: float, high: float) -> npt.NDArray[np.float64]:
        return self.random.uniform(low, high, self.channels)

    def weights(self, *shape: int) -> npt.NDArray[np.float32]:
        """Weights that keep the variance of their input."""
        return self.random.standard_normal(shape, np.float32) * np.float32(math.prod(shape[:-1]) ** -0.5)

    def conv_and_statistics(self, scope: str, x: str) -> list[str]:
        """A convolution whose channels differ in gain, then a gamma, beta, mean and variance that suit it."""
        gain = self.per_channel(0.5, 2)
        kernel = self.weights(self.kernel, self.kernel, self.channels, self.channels) * gain
        strides, padding = AttrValue(list={"i": [1, 1, 1, 1]}), AttrValue(s=b"SAME")
        return [
            self.op("Conv2D", scope, x, self.variable(f"{scope}/kernel", kernel), strides=strides, padding=padding),
            self.variable(f"{scope}/gamma", self.per_channel(0.5, 1.5)),
            self.variable(f"{scope}/beta", self.per_channel(-0.5, 0.5)),
            self.variable(f"{scope}/moving_mean", gain * self.per_channel(-0.3, 0.3)),
            self.variable(f"{scope}/moving_variance", gain**2 * self.per_channel(0.8, 1.25)),
        ]

    def fused_conv(self, scope: str, x: str) -> str:
        attrs = {"epsilon": AttrValue(f=EPSILON), "is_training": AttrValue(b=False)}
        attrs["data_format"] = AttrValue(s=b"NHWC")
        return self.op("Relu", scope, self.op("FusedBatchNorm", scope, *self.conv_and_statistics(scope, x), **attrs))

    def unfused_conv(self, scope: str, x: str) -> str:
        conv, gamma, beta, mean, variance = self.conv_and_statistics(scope, x)
        padded = self.op("Add", f"{scope}/scale", variance, self.const(f"{scope}/epsilon", EPSILON))
        scale = self.op("Mul", f"{scope}/scale", self.op("Rsqrt", f"{scope}/scale", padded), gamma)
        offset = self.op("Sub", f"{scope}/offset", beta, self.op("Mul", f"{scope}/offset", mean, scale))
        return self.op("Relu6", scope, self.op("Add", scope, self.op("Mul", scope, conv, scale), offset))

    def dense(self, scope: str, x: str) -> str:
        rows = self.reshape(f"{scope}/rows", x, [-1, self.channels])
        kernel = self.variable(f"{scope}/kernel", self.weights(self.channels, self.channels))
        plain = AttrValue(b=False)
        product = self.op("MatMul", scope, rows, kernel, transpose_a=plain, transpose_b=plain)
        biased = self.op("BiasAdd", scope, product, self.variable(f"{scope}/bias", self.per_channel(-0.5, 0.5)))
        checked = self.op("CheckNumerics", scope, self.op("Tanh", scope, biased), message=AttrValue(s=b"not finite"))
        self.op("HistogramSummary", scope, self.tag(f"{scope}/tag"), checked)
        return self.reshape(f"{scope}/image", checked, self.shape)

    def tag(self, name: str) -> str:
        string = tf.string.as_datatype_enum
        value = AttrValue(tensor={"dtype": string, "tensor_shape": {}, "string_val": [name.encode()]})
        return self.node("Const", name, [], dtype=AttrValue(type=string), value=value)

    def reshape(self, scope: str, x: str, shape: Sequence[int]) -> str:
        return self.op("Reshape", scope, x, self.const(f"{scope}/shape", shape, INT32), Tshape=INT32)

    def scale(self, scope: str, x: str, bound: float) -> str:
        return self.op("Mul", scope, x, self.const(f"{scope}/factors", self.per_channel(-bound, bound)))

    def chain(self, prefix: str, x: str, blocks: int) -> str:
        # Steps of either sign and of size 1/sqrt(blocks) keep the sum near 1, and let every block show in it.
        for index in range(blocks):
            scope = f"{prefix}block_{index}"
            step = self.scale(f"{scope}/step", next(self.kinds)(scope, x), blocks**-0.5)
            x = self.op("Add", f"{scope}/residual", x, step)
        return x

    def serialize(self, output: str) -> bytes:
        self.node("Identity", "y", [output], T=FLOAT)
        return bytes(self.graph.SerializeToString(deterministic=True))


def deep(nodes: int) -> bytes:
    """One chain of about this many nodes."""
    builder = Builder(channels=8, kernel=1, seed=0)
    return builder.serialize(builder.chain("", "x", round(nodes / NODES_PER_BLOCK)))


def wide(nodes: int) -> bytes:
    """Short towers of about this many nodes in all, which read one input and meet in one concatenation."""
    builder = Builder(channels=8, kernel=1, seed=0)
    towers = [
        builder.chain(f"tower_{index}/", builder.scale(f"tower_{index}/input", "x", 1.5), BLOCKS_PER_TOWER)
        for index in range(round(nodes / (BLOCKS_PER_TOWER * NODES_PER_BLOCK + 2)))
    ]
    axis = builder.const("towers/axis", 3, INT32)
    return builder.serialize(builder.op("ConcatV2", "towers", *towers, axis, N=AttrValue(i=len(towers)), Tidx=INT32))


def heavy(size: float, blocks: int, seed: int = 0) -> bytes:
    """A chain of this many blocks, with as many channels as bring its weights to about `size` bytes."""
    bytes_per_channel_pair = 4 * blocks * (9 + 9 + 1) / 3
    builder = Builder(channels=round(math.sqrt(size / bytes_per_channel_pair)), kernel=3, seed=seed)
    return builder.serialize(builder.chain("", "x", blocks))
