"""The `net` fixture: builds a small seeded graph, transforms it and checks what every result must satisfy."""

import contextlib

import numpy as np
import pytest
import tensorflow as tf

import graph_transforms
from support import graphs
from support.graphs import v1
from support.repeating import assert_second_run_changes_nothing
from support.result import Request, Result

IMAGE = (1, 8, 8, 2)
CPU = "/device:CPU:0"


@contextlib.contextmanager
def switch_and_merge():
    """Builds conditionals and loops from Switch, Merge and Enter, as TensorFlow 1 did."""
    v1.disable_control_flow_v2()
    try:
        yield
    finally:
        v1.enable_control_flow_v2()


def _spelling(end):
    return end if isinstance(end, str) else end.name.removesuffix(":0")


class Net:
    """Adds layers to the default graph and remembers what to feed it."""

    def __init__(self, folder):
        self.folder = folder
        self.feeds = {}
        self._random = np.random.RandomState(0)

    def request(self, transforms, *outputs, inputs=None, edit=None, **named):
        """Describes one run on the graph built so far.

        Outputs and inputs are tensors, ops or names; `y=tensor` lists a new Identity named y. The inputs
        default to all that is fed. `edit` changes the GraphDef in place first.
        """
        outputs = [*outputs, *(tf.identity(tensor, name=name) for name, tensor in named.items())]
        if inputs is None:
            inputs = [name.removesuffix(":0") for name in self.feeds]
        graph = v1.get_default_graph().as_graph_def()
        if edit:
            edit(graph)
        return Request(graph, list(map(_spelling, inputs)), list(map(_spelling, outputs)), transforms, dict(self.feeds))

    def apply(self, transforms, *outputs, **options):
        """Transforms the graph, in memory and again from a file, and checks that both give the same bytes.

        The result must also be one that the last transform leaves as it is.
        """
        request = self.request(transforms, *outputs, **options)
        arguments = request.arguments()
        data = graph_transforms.TransformGraphWithStringInputs(*arguments)
        in_graph, out_graph = self.folder / "net.pb", self.folder / "net_transformed.pb"
        in_graph.write_bytes(arguments[0])
        report = graph_transforms.transform_file(
            in_graph, out_graph, inputs=request.inputs, outputs=request.outputs, transforms=transforms, verify=False
        )
        same_bytes = out_graph.read_bytes() == data
        assert same_bytes, "the same request gave other bytes"
        assert_second_run_changes_nothing(data, report.inputs if request.inputs else [], report.outputs, transforms)
        return Result(request, v1.GraphDef.FromString(data), report)

    def transform(self, transforms, *outputs, tolerance=1e-4, **options):
        """Like `apply`, and checks that the result imports and computes what the graph did."""
        result = self.apply(transforms, *outputs, **options)
        assert result.request.outputs, "there is nothing to compare"
        before = result.before()
        try:
            expected = before.run()
        except tf.errors.OpError:  # Only what ran under the optimisers before must do so after.
            expected, found = before.run(optimizers=False), result.run(optimizers=False)
        else:
            found = result.run()
        try:
            graphs.assert_close(expected, found, tolerance)
        except AssertionError:  # It may be the original that the optimisers get wrong.
            graphs.assert_close(before.run(optimizers=False), found, tolerance)
        return result

    def refusal(self, transforms, *outputs, error=(ValueError, RuntimeError), **options):
        """The message with which the request is refused."""
        arguments = self.request(transforms, *outputs, **options).arguments()
        with pytest.raises(error) as raised:
            graph_transforms.TransformGraphWithStringInputs(*arguments)
        return str(raised.value)

    def save(self, name="model.pb"):
        path = self.folder / name
        path.write_bytes(v1.get_default_graph().as_graph_def().SerializeToString(deterministic=True))
        return path

    def random(self, *shape, low=-1.0, high=1.0, dtype=np.float32):
        return np.asarray(self._random.uniform(low, high, shape)).astype(tf.as_dtype(dtype).as_numpy_dtype)

    def feed(self, tensor, value=None):
        """Feeds `tensor` with `value`, or with seeded numbers in which unknown dimensions are 6."""
        if value is None:
            value = self.random(*(size or 6 for size in tensor.shape), dtype=tensor.dtype)
        self.feeds[tensor.name] = np.asarray(value, tensor.dtype.as_numpy_dtype)
        return tensor

    def input(self, *shape, name="x", dtype=np.float32, value=None):
        return self.feed(v1.placeholder(dtype, shape, name), value)

    def image(self, **options):
        return self.input(*IMAGE, **options)

    def flag(self, value, name="flag"):
        return self.input(name=name, dtype=tf.bool, value=value)

    def weights(self, *shape, name="w", **options):
        return tf.constant(self.random(*shape, **options), name=name)

    def scale(self, *shape, name="scale", **options):
        return self.weights(*shape, name=name, low=0.5, high=2.0, **options)

    def frozen(self, constant):
        """What freezing leaves of a variable: a read that is colocated with the constant."""
        with v1.colocate_with(constant):
            return tf.identity(constant, name=f"{constant.op.name}/read")

    def dense(self, x, units=4, name="dense"):
        return tf.matmul(x, self.weights(x.shape[-1], units, dtype=x.dtype), name=name)

    def conv(self, x, kernel=None, *, channels=4, name="conv", **attrs):
        if kernel is None:
            depth = x.shape[1 if attrs.get("data_format") == "NCHW" else -1]
            kernel = self.weights(3, 3, depth, channels, dtype=x.dtype)
        attrs = {"strides": [1, 1, 1, 1], "padding": "SAME"} | attrs
        return tf.raw_ops.Conv2D(input=x, filter=kernel, name=name, **attrs)

    def depthwise(self, x, kernel=None, *, name="conv", padding="SAME"):
        if kernel is None:
            kernel = self.weights(3, 3, x.shape[-1], 2, dtype=x.dtype)
        return tf.raw_ops.DepthwiseConv2dNative(input=x, filter=kernel, strides=[1] * 4, padding=padding, name=name)

    def atrous(self, x, kernel=None, *, pad=2, crop=0, rate=(2, 2), layer=None, name="atrous"):
        """A dilated convolution spelt as SpaceToBatchND, a convolution and BatchToSpaceND."""
        paddings, crops = (np.broadcast_to(each, (2, 2)).astype(np.int32) for each in (pad, crop))
        blocks = tf.raw_ops.SpaceToBatchND(input=x, block_shape=rate, paddings=paddings, name="blocks")
        inner = (layer or self.conv)(blocks, kernel, padding="VALID")
        return tf.raw_ops.BatchToSpaceND(input=inner, block_shape=rate, crops=crops, name=name)

    def resize(self, x, size=(12, 12), **attrs):
        return tf.raw_ops.ResizeBilinear(images=x, size=tf.constant(size, name="size"), name="resize", **attrs)

    def mirror_pad(self, x, mode="REFLECT", dtype=tf.int32):
        paddings = tf.constant([[0, 0], [1, 1], [2, 1], [0, 0]], dtype, name="paddings")
        return tf.raw_ops.MirrorPad(input=x, paddings=paddings, mode=mode, name="pad")

    def statistics(self, channels):
        """The four constant operands of a batch norm."""
        return {
            "scale": self.scale(channels),
            "offset": self.weights(channels, name="offset"),
            "mean": self.weights(channels, name="mean"),
            "variance": self.scale(channels, name="variance"),
        }

    def batch_norm(self, x, statistics=None, *, op="FusedBatchNorm", name="bn", **attrs):
        if statistics is None:
            statistics = self.statistics(x.shape[1 if attrs.get("data_format") == "NCHW" else -1])
        attrs = {"epsilon": 1e-3, "is_training": False} | attrs
        return getattr(tf.raw_ops, op)(x=x, name=name, **statistics, **attrs).y

    def guard(self, x, name="guard"):
        """An Assert that holds for every seeded feed."""
        return tf.raw_ops.Assert(condition=tf.reduce_all(x < 100.0), data=[x], name=name)

    def guarded(self, x):
        """A context in which new nodes wait for an Assert named guard."""
        return tf.control_dependencies([self.guard(x)])

    def loop(self, step, state, times=3):
        with switch_and_merge():
            return v1.while_loop(lambda i, _: i < times, lambda i, h: (i + 1, step(h)), (0, state))[1]

    def cond(self, flag, if_true, if_false):
        with switch_and_merge():
            return v1.cond(flag, if_true, if_false)

    def call(self, function, *args, op="PartitionedCall", name="call"):
        """Adds `function` to the library and calls it through a node of type `op`. Returns its outputs."""
        specs = [tf.TensorSpec(arg.shape, arg.dtype) for arg in args]
        concrete = tf.function(function, autograph=False).get_concrete_function(*specs)
        concrete.add_to_graph(v1.get_default_graph())
        types = [output.dtype for output in concrete.outputs]
        return getattr(tf.raw_ops, op)(args=[*args, *concrete.captured_inputs], Tout=types, f=concrete, name=name)


# Every kind of layer that has weights, each with four output channels.
LAYERS = {
    "conv": lambda net: net.conv(net.image()),
    "depthwise": lambda net: net.depthwise(net.image()),
    "dense": lambda net: net.dense(net.input(2, 5)),
    "dense_transposed": lambda net: tf.matmul(net.input(2, 4), net.weights(4, 4), transpose_b=True),
    "conv_3d": lambda net: tf.nn.conv3d(net.input(1, 3, 3, 3, 4), net.weights(2, 2, 2, 4, 4), [1] * 5, "SAME"),
    "conv_transposed": lambda net: tf.nn.conv2d_transpose(
        net.input(1, 3, 3, 4), net.weights(3, 3, 4, 4), [1, 6, 6, 4], 2
    ),
    "atrous": lambda net: tf.nn.atrous_conv2d(net.input(1, 7, 7, 3), net.weights(3, 3, 3, 4), 2, "SAME"),
}

# Settings of Conv2D that neither the fused nor the eight-bit convolutions have.
UNUSUAL_CONVS = [
    {"dilations": [1, 2, 2, 1]},
    {"data_format": "NCHW"},
    {"padding": "EXPLICIT", "explicit_paddings": [0, 0, 1, 2, 2, 1, 0, 0]},
]
