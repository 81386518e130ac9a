"""For every transform, a piece of graph that it changes. Rules common to all transforms are tested on these."""

import dataclasses
from collections.abc import Callable

import tensorflow as tf

from support.graphs import EIGHT_BIT
from support.net import CPU

ops = tf.raw_ops


@dataclasses.dataclass
class Site:
    name: str
    build: Callable  # From the net and an image to a tensor that is at least as large.
    marker: str | None = None  # The op of which the transform adds or removes one at each site.
    parameters: str = ""
    tolerance: float = 1e-4

    def __str__(self):
        return self.name

    def text(self, net):
        return f"{self.name}({self.parameters.format(folder=net.folder)})"

    def transform(self, net, *outputs, **options):
        return net.transform(self.text(net), "group_deps", *outputs, tolerance=self.tolerance, **options)

    def apply(self, net, *outputs, **options):
        return net.apply(self.text(net), "group_deps", *outputs, **options)

    def rewrites(self, result):
        return abs(result.ops()[self.marker] - result.before().ops()[self.marker])


def entry(net):
    """The image that a site starts from, next to the nodes that some transforms are told about."""
    tf.no_op("group_deps")
    tf.constant(0, name="old_name")
    return net.image()


def _conv(net, x):
    return net.conv(x)


def _dead_end(net, x):
    tf.exp(x)
    return tf.tanh(x)


def _waiting(net, x):
    with tf.control_dependencies([tf.exp(x)]):
        return tf.tanh(x)


def _duplicates(net, x):
    values = net.random(2)
    return x * values + x * values


def _measured_range(net, x):
    wide, low, high = ops.QuantizeV2(input=x, min_range=-4.0, max_range=4.0, T=tf.qint32, mode="MIN_FIRST")
    measured = ops.RequantizationRange(input=wide, input_min=low, input_max=high)
    with (net.folder / "ranges.log").open("a") as log:
        log.write(f";{measured[0].op.name}__print__;__requant_min_max:[-1.0][1.0]\n")
    narrow, low, high = ops.Requantize(
        input=wide,
        input_min=low,
        input_max=high,
        requested_output_min=measured[0],
        requested_output_max=measured[1],
        out_type=tf.quint8,
    )
    return ops.Dequantize(input=narrow, min_range=low, max_range=high, mode="MIN_FIRST")


def _table(net, x):
    with tf.init_scope():
        table = tf.identity(net.weights(2, 1))
    return tf.squeeze(tf.gather(table, tf.cast(x > 0.0, tf.int64)), [4])


def _array(net, x):
    handle, flow = ops.TensorArrayV3(size=1, dtype=x.dtype)
    flow = ops.TensorArrayWriteV3(handle=handle, index=0, value=x, flow_in=flow)
    return tf.ensure_shape(ops.TensorArrayReadV3(handle=handle, index=0, flow_in=flow, dtype=x.dtype), x.shape)


SITES = [
    Site("strip_unused_nodes", _dead_end, "Exp"),
    Site("remove_nodes", lambda net, x: tf.tanh(tf.stop_gradient(x)), "StopGradient", "op=StopGradient"),
    Site("remove_control_dependencies", _waiting),
    Site("merge_duplicate_nodes", _duplicates, "Mul"),
    Site("sort_by_execution_order", _conv),
    Site("fold_constants", lambda net, x: x * tf.exp(net.weights(2)), "Exp"),
    Site("fold_batch_norms", lambda net, x: net.conv(x) * net.scale(4) + net.weights(4), "Mul"),
    Site("fold_old_batch_norms", lambda net, x: net.batch_norm(net.conv(x)), "FusedBatchNorm"),
    Site("flatten_atrous_conv", lambda net, x: net.atrous(x), "SpaceToBatchND"),
    Site("fuse_resize_pad_and_conv", lambda net, x: net.conv(net.mirror_pad(net.resize(x))), "MirrorPad"),
    Site("fuse_resize_and_conv", lambda net, x: net.conv(net.resize(x)), "ResizeBilinear"),
    Site("fuse_pad_and_conv", lambda net, x: net.conv(net.mirror_pad(x)), "MirrorPad"),
    Site("inline_partitionedcall", lambda net, x: net.call(lambda h: h * 2.0, x)[0], "PartitionedCall"),
    Site("quantize_weights", _conv, "Dequantize", "minimum_size=16", 0.02),
    Site("round_weights", _conv, tolerance=0.02),
    Site("quantize_nodes", _conv, "QuantizedConv2D", tolerance=EIGHT_BIT),
    Site("insert_logging", lambda net, x: tf.exp(tf.tanh(x)), "Print", "op=Tanh, first_n=0"),
    Site(
        "freeze_requantization_ranges",
        _measured_range,
        "RequantizationRange",
        'min_max_log_file="{folder}/ranges.log"',
        EIGHT_BIT,
    ),
    Site("sparsify_gather", _table, "LookupTableFind"),
    Site("add_default_attributes", _conv),
    Site("remove_attribute", _conv, parameters="attribute_name=use_cudnn_on_gpu"),
    Site("rename_attribute", _conv, parameters="old_attribute_name=use_cudnn_on_gpu, new_attribute_name=_cudnn"),
    Site("rename_op", lambda net, x: x + x, parameters="old_op_name=AddV2, new_op_name=Add"),
    Site("rename_node", _conv, parameters="old_node_name=old_name, new_node_name=new_name"),
    Site("obfuscate_names", _conv),
    Site("remove_device", _conv),
    Site("set_device", _conv, parameters=f'device="{CPU}"'),
    Site("backport_concatv2", lambda net, x: tf.concat([x, x], 3), "ConcatV2"),
    Site("backport_tensor_array_v3", _array, "TensorArrayV3"),
]
REWRITING_SITES = [site for site in SITES if site.marker]
