"""Whatever a transform has no business with comes out as it went in."""

import numpy as np
import pytest
import tensorflow as tf
from google.protobuf.unknown_fields import UnknownFieldSet

import graph_transforms
from support import graphs
from support.graphs import v1
from support.sites import SITES, entry

FUTURE_FIELD = b"\xc2\x3e\x06future"  # Field 1000, which no message of TensorFlow has.


def unknown_fields(message):
    return [(field.field_number, field.data) for field in UnknownFieldSet(message)]


@pytest.mark.parametrize("site", SITES, ids=str)
def test_versions_debug_info_library_and_unknown_fields_survive(net, site):
    def annotate(graph):
        graph.versions.min_consumer = 12
        graph.versions.bad_consumers.append(3)
        graph.debug_info.files.append("model.py")
        graphs.node(graph, "y").attr["_note"].s = b"mine"
        for message in (graph, graphs.node(graph, "y")):
            message.MergeFromString(FUTURE_FIELD)

    x = entry(net)
    tf.function(lambda h: tf.identity(h) * tf.exp(1.0), autograph=False).get_concrete_function(x).add_to_graph()
    result = site.apply(net, y=site.build(net, x), edit=annotate)
    before, after = result.before().graph, result.graph
    assert before.library.function
    assert after.library == before.library or site.name in ("obfuscate_names", "strip_unused_nodes")
    assert after.versions == before.versions or site.name == "backport_tensor_array_v3"
    assert after.debug_info == before.debug_info or site.name == "obfuscate_names"
    assert result["y"].attr["_note"].s == b"mine"
    assert unknown_fields(after) == unknown_fields(result["y"]) == [(1000, b"future")]


@pytest.mark.parametrize("size", [2, 100_000])
@pytest.mark.parametrize("part", ["attribute", "tensor"])
def test_unknown_fields_next_to_weights_survive(net, part, size):
    def holder(graph):
        value = graphs.node(graph, "w").attr["value"]
        return value.tensor if part == "tensor" else value

    result = net.transform("", y=net.weights(size), edit=lambda graph: holder(graph).MergeFromString(FUTURE_FIELD))
    assert unknown_fields(holder(result.graph)) == [(1000, b"future")]


def test_no_transforms_give_the_same_graph(net):
    def annotate(graph):
        graph.version = 3

    constants = [net.weights(100_000, name="large"), net.weights(2, name="small"), tf.constant([b"\xff", b""])]
    x = net.input(3)
    y = net.loop(lambda h: net.call(tf.tanh, h)[0], net.cond(net.flag(True), lambda: x, lambda: -x))
    result = net.transform("", y, *constants, edit=annotate)
    assert result.graph == result.before().graph


def test_port_zero_is_written_without_its_number(net):
    def respell(graph):
        graphs.node(graph, "y").input[0] = "x:0"

    assert net.transform("remove_device", y=net.input(3), edit=respell)["y"].input == ["x"]


@pytest.mark.parametrize("stored", [72, 5, 1, 0], ids=["all", "some", "one", "none"])
@pytest.mark.parametrize("transform", ["fold_constants", "fold_batch_norms", "quantize_weights(minimum_size=8)"])
def test_weights_stored_as_a_list_repeat_their_last_value(net, transform, stored):
    def as_list(graph):
        tensor = graphs.node(graph, "w").attr["value"].tensor
        tensor.float_val.extend(np.frombuffer(tensor.tensor_content, np.float32)[:stored])
        tensor.ClearField("tensor_content")

    kernel = net.weights(3, 3, 2, 4)
    y = net.conv(net.image(), kernel) * net.scale(4)
    assert not net.transform(transform, y=y, z=tf.exp(kernel), edit=as_list, tolerance=0.02).unchanged()


def test_a_deep_graph_does_not_exhaust_the_stack():
    depth = 100_000
    graph = graphs.parse('node { name: "n0" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } } }')
    for index in range(1, depth + 1):
        node = graph.node.add(name=f"n{index}", op="Identity" if index % 2 else "Tanh", input=[f"n{index - 1}"])
        node.attr["T"].type = tf.float32.as_datatype_enum
    graph.node.reverse()
    transforms = """strip_unused_nodes fold_constants merge_duplicate_nodes remove_control_dependencies
        fold_batch_norms remove_nodes(op=Identity) sort_by_execution_order obfuscate_names"""
    data = graph_transforms.TransformGraphWithStringInputs(graph.SerializeToString(), "n0", f"n{depth}", transforms)
    assert [node.op for node in v1.GraphDef.FromString(data).node] == ["Placeholder"] + ["Tanh"] * (depth // 2)
