"""A model from a newer TensorFlow than the installed one passes through whole, or is refused by the name of its op."""

import pytest
import tensorflow as tf

from graph_transforms import transform_file
from support import graphs

FUTURE_TYPE = 77
FUTURE_FIELD = b"\xa2\x06\x03new"  # Field 100, which no message has.


def rewritten(net, edit, **options):
    path, out = net.save(), net.folder / "out.pb"
    graph = graphs.read(path)
    graph.versions.producer += 1000
    edit({node.name: node for node in graph.node})
    path.write_bytes(graph.SerializeToString())
    transform_file(path, out, outputs="y", **options)
    result = graphs.read(out)
    assert result.versions == graph.versions
    return {node.name: node for node in result.node}


def test_a_new_op_is_refused_by_name_or_kept(net):
    def edit(nodes):
        nodes["y"].op = "FutureOp"

    tf.nn.relu(net.dense(net.input(2, 3)), name="y")
    with pytest.raises((ValueError, RuntimeError), match="FutureOp"):
        rewritten(net, edit, verify=True)
    assert rewritten(net, edit, verify=False)["y"].op == "FutureOp"


def test_a_new_attribute_and_a_new_field_are_kept(net):
    def edit(nodes):
        nodes["y"].attr["future_policy"].s = b"IGNORE"
        nodes["y"].MergeFromString(FUTURE_FIELD)

    tf.raw_ops.GatherNd(params=net.dense(net.input(2, 3)), indices=[[1]], name="y")
    node = rewritten(net, edit, verify=True)["y"]
    assert node.attr["future_policy"].s == b"IGNORE"
    assert FUTURE_FIELD in node.SerializeToString()


def test_a_constant_of_a_new_type_is_kept(net):
    def edit(nodes):
        nodes["w"].attr["dtype"].type = nodes["w"].attr["value"].tensor.dtype = FUTURE_TYPE
        nodes["cast"].attr["SrcT"].type = FUTURE_TYPE

    weights = tf.constant([1, 2, 3], tf.uint8, name="w")
    tf.add(net.input(3), tf.raw_ops.Cast(x=weights, DstT=tf.float32, name="cast"), "y")
    nodes = rewritten(net, edit, verify=False)
    tensor = nodes["w"].attr["value"].tensor
    assert (tensor.dtype, tensor.tensor_content) == (FUTURE_TYPE, b"\1\2\3")
