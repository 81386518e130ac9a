"""One small case for each kind of fault that random graphs have shown, and for shapes that only seem to be known."""

from types import SimpleNamespace

import pytest
import tensorflow as tf

from support import graphs
from support.commands import command, failure
from support.graphs import v1
from support.net import switch_and_merge


@pytest.mark.parametrize("batch", [2, None])
@pytest.mark.parametrize("transform", ["fuse_pad_and_conv", "fuse_resize_and_conv", "fuse_resize_pad_and_conv"])
def test_fused_convolutions_keep_every_image_of_a_batch(net, transform, batch):
    x = net.input(batch, 8, 8, 2)
    x = net.resize(x) if "resize" in transform else x
    x = net.mirror_pad(x) if "pad" in transform else x
    net.transform(transform, y=net.conv(x))


def test_input_at_a_higher_port_needs_no_other_feed(net):
    _, right = tf.split(net.input(2, 4), 2, axis=1)
    net.transform("strip_unused_nodes", y=-net.feed(right))


def test_port_beside_an_input_is_still_computed(net):
    left, right = tf.split(net.input(2, 4), 2, axis=1)
    net.transform("strip_unused_nodes", y=net.feed(left) - right)


def test_shape_after_a_v1_loop_that_grows(net):
    with switch_and_merge():
        invariants = [tf.TensorShape([None])]
        grown = v1.while_loop(lambda h: tf.size(h) < 9, lambda h: [tf.tile(h, [2])], [net.input(2)], invariants)
    net.transform("fold_constants", y=tf.shape(grown))


def test_shape_after_a_functional_loop_that_grows_and_states_no_shapes(net):
    spec = tf.TensorSpec([None])
    cond = tf.function(lambda h: tf.size(h) < 9, autograph=False).get_concrete_function(spec)
    body = tf.function(lambda h: tf.tile(h, [2]), autograph=False).get_concrete_function(spec)
    for function in (cond, body):
        function.add_to_graph(v1.get_default_graph())
    (grown,) = tf.raw_ops.While(input=[net.input(2)], cond=cond, body=body)
    net.transform("fold_constants", y=tf.raw_ops.Shape(input=grown))


def test_shape_of_a_placeholder_whose_empty_shape_means_unknown(net):
    def as_before_version_22(graph):
        graph.versions.producer = 21
        graph.node[0].attr["shape"].shape.Clear()

    net.transform("fold_constants", y=tf.raw_ops.Shape(input=net.input(2, 3)), edit=as_before_version_22)


def test_shape_of_a_default_that_is_fed_another_size(net):
    x = net.feed(v1.placeholder_with_default(net.weights(2, 3), [None, 3], name="x"))
    net.transform("optimize_for_inference", y=tf.raw_ops.Shape(input=x))


def test_scale_that_overflows_only_with_the_weights(net):
    x = net.input(1, 1, value=[[1e-20]])
    net.transform("fold_batch_norms", y=tf.matmul(x, [[1e20]]) * 1e20)


def assert_not_verified(graph, path):
    path.write_bytes(graph.SerializeToString())
    flags = {"in_graph": path, "out_graph": path, "outputs": "y", "transforms": "sort_by_execution_order"}
    done = command("transform_graph", "--verify", **flags)
    assert "not verified" in failure(done)


def without_inputs(nodes):
    del graphs.node(nodes, "passed").input[:]


def with_another_type(nodes):
    graphs.node(nodes, "begin").attr["value"].tensor.dtype = tf.bool.as_datatype_enum


def with_a_negative_size(nodes):
    graphs.node(nodes, "begin").attr["value"].tensor.tensor_shape.dim[0].size = -2


@pytest.mark.parametrize("in_function", [False, True])
@pytest.mark.parametrize("spoil", [without_inputs, with_another_type, with_a_negative_size])
def test_verification_survives_damaged_nodes(net, spoil, in_function):
    def body(x):
        return tf.strided_slice(tf.identity(x, name="passed"), tf.constant([0], name="begin"), [1])

    x = net.input(2)
    tf.identity(net.call(body, x)[0] if in_function else body(x), name="y")
    graph = graphs.read(path := net.save())
    spoil(SimpleNamespace(node=graph.library.function[0].node_def) if in_function else graph)
    assert_not_verified(graph, path)


@pytest.mark.parametrize("declared", [2, 3])
def test_verification_survives_a_loop_with_two_ways_in(net, declared):
    tf.identity(net.loop(tf.tanh, net.input(2)), name="y")
    graph = graphs.read(path := net.save())
    merge = graphs.node(graph, "while/Merge_1")
    merge.input.insert(1, "x")
    merge.attr["N"].i = declared
    assert_not_verified(graph, path)
