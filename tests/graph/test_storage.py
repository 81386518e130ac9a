"""A graph is edited in place, shares its constants and can be rolled back. None of that may show."""

import random

import numpy as np
import pytest
import tensorflow as tf

import graph_transforms
from support import graphs

# Either side of each size at which a constant is written in another way.
SIZES = [1, 64, 65, 254, 255, 256, 511, 512, 1023, 1024, 65_530, 65_531, 65_532, 70_000]
FAILS_HALFWAY = "rename_attribute(old_attribute_name=dtype, new_attribute_name=shape, ignore_errors=true)"


def transformed(graph, transforms):
    return graph_transforms.TransformGraphWithStringInputs(graph, "x", "y", transforms)


def layers(net):
    """Has small and large constants, control edges, several ports, a function, devices and nodes to remove."""
    first, second = net.weights(200, name="large"), net.weights(3, name="small")
    h = net.input(2, 6)
    for _ in range(40):
        with tf.control_dependencies([first, second]), tf.device("/cpu:0"):
            left, right = tf.split(tf.identity(h), 2, axis=1)
        h = tf.tanh(tf.concat([tf.identity(right), left * tf.exp(tf.identity(second))], axis=1))
    tf.identity(net.call(tf.tanh, h)[0] + tf.reduce_sum(first), name="y")
    graph = tf.compat.v1.get_default_graph().as_graph_def()
    for node in graph.node[::3]:
        node.experimental_debug_info.original_node_names.append(node.name)
    return graph


def test_names_and_constants_of_any_size_come_back_whole(net):
    values = [np.random.default_rng(size).integers(256, size=size, dtype=np.uint8) for size in SIZES]
    constants = [tf.constant(value, name="c" * value.size) for value in values]
    result = net.transform("remove_nodes(op=Identity) remove_device", y=tf.concat([*map(tf.identity, constants)], 0))
    for value in values:
        assert tf.make_ndarray(result["c" * value.size].attr["value"].tensor).tobytes() == value.tobytes()


def test_edges_keep_their_order_however_the_nodes_are_listed(net):
    graph = layers(net)
    nodes = list(graph.node)
    random.Random(0).shuffle(nodes)
    shuffled = graphs.v1.GraphDef(node=nodes, library=graph.library, versions=graph.versions)
    assert graphs.v1.GraphDef.FromString(transformed(shuffled.SerializeToString(), "")) == shuffled


def test_the_first_listed_group_initialises_a_table_whatever_comes_between(net):
    table = tf.raw_ops.HashTableV2(key_dtype=tf.int64, value_dtype=tf.float32, name="table")
    fill = tf.raw_ops.LookupTableImportV2(table_handle=table, keys=np.int64([1]), values=[2.0], name="fill")
    tf.group(fill, name="a_init"), tf.group(fill, name="z_init")
    keys = tf.cast(net.input(3), tf.int64)
    tf.raw_ops.LookupTableFindV2(table_handle=table, keys=keys, default_value=0.0, name="y")
    graph = tf.compat.v1.get_default_graph().as_graph_def()
    graph.node.sort(key=lambda node: node.name)
    result = graphs.v1.GraphDef.FromString(transformed(graph.SerializeToString(), "strip_unused_nodes"))
    assert [node.name for node in result.node if node.op == "NoOp"] == ["a_init"]


def test_transforms_in_one_run_give_what_they_give_one_by_one(net):
    steps = ["remove_nodes(op=Identity)", "fold_constants", "merge_duplicate_nodes", "sort_by_execution_order"]
    graph = stepwise = layers(net).SerializeToString()
    for step in steps:
        stepwise = transformed(stepwise, step)
    assert len(stepwise) < len(graph)
    assert transformed(graph, " ".join(steps)) == stepwise


@pytest.mark.parametrize("before", ["", "remove_nodes(op=Identity)"])
@pytest.mark.parametrize("after", ["", "fold_constants obfuscate_names"])
def test_an_ignored_failure_leaves_no_trace(net, caplog, before, after):
    graph = layers(net).SerializeToString()
    assert transformed(graph, f"{before} {FAILS_HALFWAY} {after}") == transformed(graph, f"{before} {after}")
    assert "rename_attribute failed and was skipped" in caplog.text
