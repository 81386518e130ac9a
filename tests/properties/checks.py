"""Seeded lists of transforms, and what the result of every list must satisfy."""

import numpy as np
import tensorflow as tf

import graph_transforms
from support import graphs
from support.graphs import v1
from support.repeating import assert_second_run_changes_nothing

EXACT = [
    *["optimize_for_inference", "fold_constants"] * 3,
    *["fold_batch_norms", "fold_old_batch_norms", "inline_partitionedcall", "merge_duplicate_nodes"] * 2,
    *["strip_unused_nodes", "remove_nodes(op=Identity, op=CheckNumerics)"] * 2,
    "add_default_attributes",
    "backport_concatv2",
    "drop_training_updates",
    "flatten_atrous_conv",
    "fold_constants(max_constant_size_in_bytes=16, exclude_op=Neg)",
    "fuse_pad_and_conv",
    "fuse_resize_and_conv",
    "fuse_resize_pad_and_conv",
    "insert_logging(op=Relu, op=Mul, op=Const, op=Identity, op=Split, op=Merge, op=Switch, first_n=0)",
    "obfuscate_names",
    "remove_attribute(attribute_name=_class)",
    "remove_control_dependencies",
    "remove_device",
    "remove_nodes(op=Assert, op=NoOp, op=StopGradient, op=Snapshot)",
    'set_device(device="/device:CPU:0")',
    "sort_by_execution_order",
    "strip_pruning_vars",
]
# How far each may move an element of a constant, as a share of the constant's range with zero included.
ROUNDS_WEIGHTS = {
    "quantize_weights(minimum_size=4)": 1 / 254,
    "quantize_weights(minimum_size=4, per_channel=true)": 1 / 254,
    "quantize_weights(minimum_size=4, dtype=float16)": 2**-11,
    "quantize_weights(minimum_size=4, dtype=bfloat16)": 2**-8,
    "round_weights(num_steps=64)": 1 / 126,
}
EIGHT_BIT = "quantize_nodes"


def transform_list(random):
    transforms = random.choices(EXACT, k=random.randint(1, 5))
    if random.random() < 0.25:
        transforms.insert(random.randint(0, len(transforms)), random.choice([*ROUNDS_WEIGHTS, EIGHT_BIT, EIGHT_BIT]))
    return transforms


def tensor_name(name):
    return name if ":" in name else f"{name}:0"


def with_plain_calls(graph_def):
    """A call optimises its function whatever the session says, and Grappler aborts on some valid graphs."""
    config = v1.ConfigProto(graph_options={"rewrite_options": {"disable_meta_optimizer": True}})
    for nodes in (graph_def.node, *(function.node_def for function in graph_def.library.function)):
        for node in nodes:
            if node.op.endswith("PartitionedCall"):
                node.attr["config_proto"].s = config.SerializeToString()
    return graph_def


def with_rounded_weights(before, after, share):
    """`before` with the constants that `after` computes in their place, each checked to have moved by `share` at most.

    What this computes is exactly what rounding allows, however much the graph amplifies it.
    """
    nodes = {node.name: node for node in after.node}
    result = v1.GraphDef.FromString(before.SerializeToString())
    changed = [
        node
        for node in result.node
        if node.op == "Const" and (nodes[node.name].op != "Const" or nodes[node.name].attr != node.attr)
    ]
    decoders, pending = {}, [node.name for node in changed]
    while pending:
        node = nodes[pending.pop()]
        inputs = [edge for edge in node.input if not edge.startswith("^")]
        attrs = {key: value for key, value in node.attr.items() if key != "_class"}
        decoders[node.name] = v1.NodeDef(name=node.name, op=node.op, input=inputs, attr=attrs)
        pending += map(graphs.source, inputs)
    values = graphs.evaluate(v1.GraphDef(node=decoders.values()), [node.name for node in changed], {})
    for node, value in zip(changed, values, strict=True):
        old = tf.make_ndarray(node.attr["value"].tensor)
        span = old.max(initial=0) - old.min(initial=0)
        np.testing.assert_allclose(value, old, rtol=0, atol=span * (share + 1e-6), err_msg=node.name)
        node.attr["value"].tensor.CopyFrom(tf.make_tensor_proto(value))
    return result


class Checker:
    """Checks lists of transforms on one example."""

    def __init__(self, example):
        self.example = example
        self.listed = [*example.outputs, *example.initializers]
        self.data = example.graph.SerializeToString(deterministic=True)
        self.results = {}
        self.expected = self.run(self.data)
        nodes = [*example.graph.node, *(node for each in example.graph.library.function for node in each.node_def)]
        has_half = any(node.op == "Cast" and node.attr["DstT"].type == tf.half.as_datatype_enum for node in nodes)
        self.tolerance = 0.02 if has_half else 1e-4

    def transform(self, transforms):
        lists = ",".join(self.example.inputs), ",".join(self.listed), " ".join(transforms)
        return graph_transforms.TransformGraphWithStringInputs(self.data, *lists) if transforms else self.data

    def run(self, data, optimizers=False):
        if (data, optimizers) not in self.results:
            graph_def = v1.GraphDef.FromString(data)
            # A placeholder that is not listed may go; a listed input may not.
            fed = {*self.example.inputs, *(node.name for node in graph_def.node)}
            fetches = list(map(tensor_name, self.example.outputs))
            graph = graphs.load(graph_def if optimizers else with_plain_calls(graph_def))
            with graphs.session(graph, optimizers) as session:
                session.run(list(self.example.initializers))
                self.results[data, optimizers] = [
                    np.asarray(value)
                    for feeds in self.example.feeds
                    for value in session.run(fetches, {tensor_name(k): v for k, v in feeds.items() if k in fed})
                ]
        return self.results[data, optimizers]

    def check_under_optimizers(self, transforms):
        """The result must bear TensorFlow's default optimisers, unless the original does not."""
        try:
            self.compare(self.expected, self.run(self.transform(transforms), optimizers=True))
        except (AssertionError, tf.errors.OpError):
            try:
                self.compare(self.expected, self.run(self.data, optimizers=True))
            except (AssertionError, tf.errors.OpError):
                return
            raise

    def check(self, transforms):
        data = self.transform(transforms)
        same_bytes = data == self.transform(transforms)
        assert same_bytes, "the same request gave other bytes"
        assert_second_run_changes_nothing(data, self.example.inputs, self.listed, " ".join(transforms))
        expected = self.expected
        if EIGHT_BIT in transforms and not all(np.isfinite(value).all() for value in expected):
            graphs.load(v1.GraphDef.FromString(data))  # Eight bits have no code for an infinity or a NaN.
            return
        for i, name in enumerate(transforms):
            if name in ROUNDS_WEIGHTS:
                before, after = self.transform(transforms[:i]), self.transform(transforms[: i + 1])
                self.compare(expected, self.run(before))
                rounded = with_rounded_weights(*map(v1.GraphDef.FromString, (before, after)), ROUNDS_WEIGHTS[name])
                expected = self.run(rounded.SerializeToString())
        self.compare(expected, self.run(data), eight_bit=EIGHT_BIT in transforms)

    def compare(self, expected, found, eight_bit=False):
        for want, got in zip(expected, found, strict=True):
            assert (got.dtype, got.shape) == (want.dtype, want.shape)
            if want.dtype.kind != "f":
                np.testing.assert_array_equal(got, want)
            elif eight_bit:
                # Its error grows with each layer without a useful bound; test_eight_bit.py bounds single layers.
                assert np.isfinite(got).all()
            else:
                # Operands are near 1, so a result that cancels to less still has their rounding error.
                largest = np.abs(want).max(initial=1, where=np.isfinite(want))
                np.testing.assert_allclose(got, want, rtol=0, atol=self.tolerance * largest)

    def failure(self, transforms, optimizers=False):
        try:
            self.check(transforms)
            if optimizers:
                self.check_under_optimizers(transforms)
        except (AssertionError, KeyError, ValueError, RuntimeError, tf.errors.OpError) as error:
            return error
        return None

    def shrink(self, transforms):
        """A failing list from which no transform can be left out."""
        for i in range(len(transforms)):
            if self.failure(shorter := transforms[:i] + transforms[i + 1 :]):
                return self.shrink(shorter)
        return transforms
