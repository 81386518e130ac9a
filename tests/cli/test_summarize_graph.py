import json

import numpy as np
import pytest
import tensorflow as tf

from support.commands import command, failure
from support.graphs import v1
from support.net import CPU


def summary(path, *arguments):
    done = command("summarize_graph", *arguments, in_graph=path)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.splitlines()


def text_graph(folder, text):
    (folder / "graph.pbtxt").write_text(text)
    return folder / "graph.pbtxt"


def op_counts(lines):
    (line,) = (line for line in lines if line.startswith("Op types used: "))
    return [(int(count), op) for count, op in map(str.split, line.removeprefix("Op types used: ").split(", "))]


def assert_in_order(expected, lines):
    assert [line for line in lines if line in expected] == expected


def test_the_summary_has_the_lines_of_the_original(net):
    x, ids = net.input(None, 3), net.input(2, name="ids", dtype=tf.int32)
    with tf.device("/device:GPU:0"):
        bias = tf.raw_ops.VariableV2(shape=[500], dtype=tf.float32, name="bias")
    with tf.device(CPU):
        hidden = net.dense(x, 500)
    with tf.control_dependencies([tf.exp(bias)]):
        tf.nn.softmax(hidden, name="y")
    tf.negative(ids, name="z")
    path = net.save()
    lines = summary(path)
    expected = [
        "Found 2 possible inputs: (name=x, type=float(1), shape=[?,3]) (name=ids, type=int32(3), shape=[2]) ",
        "Found 1 variables: (name=bias, type=float(1), shape=[500]) ",
        "Found 2 possible outputs: (name=y, op=Softmax) (name=z, op=Neg) ",
        "Found 1500 (1.50k) const parameters, 500 (500) variable parameters, and 1 control_edges",
        f"2 nodes assigned to device '{CPU}'",
        "1 nodes assigned to device '/device:GPU:0'",
        "To time it, try:",
        f"benchmark_model --graph={path} --show_flops --input_layer=x,ids,bias"
        " --input_layer_type=float,int32,float --input_layer_shape=-1,3:2:500 --output_layer=y,z",
    ]
    assert_in_order(expected, lines)
    assert op_counts(lines)[0] == (2, "Placeholder")
    assert len(op_counts(lines)) == 7


def test_a_graph_without_ends_says_so(net):
    tf.constant(1.0), tf.no_op()
    assert summary(net.save())[:3] == ["No inputs spotted.", "No variables spotted.", "No outputs spotted."]


def test_scalar_unknown_and_absent_shapes_differ(tmp_path):
    shapes = {"a": "shape {}", "b": "shape { unknown_rank: true }", "c": None}
    text = "".join(
        f'node {{ name: "{name}" op: "Placeholder" attr {{ key: "dtype" value {{ type: DT_BOOL }} }} '
        + (f'attr {{ key: "shape" value {{ {shape} }} }} }}' if shape else "}")
        for name, shape in shapes.items()
    )
    assert summary(text_graph(tmp_path, text))[0] == (
        "Found 3 possible inputs: (name=a, type=bool(10), shape=[]) (name=b, type=bool(10), shape=<unknown>) "
        "(name=c, type=bool(10), shape=None) "
    )


@pytest.mark.parametrize(
    ("count", "short"),
    [
        (999, "999"),
        (999_999, "1000.00k"),
        (23_885_411, "23.89M"),
        (2 * 10**9, "2.00B"),
        (10**12, "1.00T"),
        (10**15, "1E+15"),
    ],
)
def test_resource_variables_are_counted_in_short_form(net, count, short):
    tf.raw_ops.VarHandleOp(dtype=tf.float32, shape=[count], name="v")
    lines = summary(net.save())
    assert lines[1] == f"Found 1 variables: (name=v, type=float(1), shape=[{count}]) "
    assert f"Found 0 (0) const parameters, {count} ({short}) variable parameters, and 0 control_edges" in lines


def test_ops_in_function_bodies_are_counted(net):
    net.call(lambda h: tf.tanh(tf.tanh(h)), tf.tanh(net.input(3)))
    assert op_counts(summary(net.save()))[0] == (3, "Tanh")


def test_an_iterator_or_queue_counts_as_an_input(net):
    spec = {"output_types": [tf.float32], "output_shapes": [[2, 4]]}
    iterator = tf.raw_ops.IteratorV2(shared_name="", container="", **spec)
    (batch,) = tf.raw_ops.IteratorGetNext(iterator=iterator, name="batch", **spec)
    tf.add(batch, v1.FIFOQueue(2, tf.float32, shapes=[4]).dequeue(name="dequeued"))
    line = summary(net.save())[0]
    assert line.startswith("Found 2 possible inputs: (name=batch, type=float(1), shape=[2,4]) (name=dequeued, ")


def test_the_structure_is_in_execution_order(net):
    vector = tf.constant([1.5, 2, 3, 4], name="vector")
    tf.constant(np.arange(6).reshape(3, 2), tf.int32, name="matrix")
    tf.add(net.input(4), vector, name="y")
    assert summary(net.save(), "--print_structure")[-4:] == [
        "x (Placeholder): []",
        "matrix (Const): [], value=Tensor<type: int32 shape: [3,2] values: [0 1][2...]...>",
        "vector (Const): [], value=Tensor<type: float shape: [4] values: 1.5 2 3...>",
        "y (AddV2): [x, vector]",
    ]


def test_json_holds_the_same_facts_with_bytes_by_type_and_zeros(net):
    tf.add(net.input(None, 4), tf.constant([0.0, 0.0, 0.0, 1.0]), name="y")
    facts = json.loads("\n".join(summary(net.save(), "--format=json")))
    assert [each["name"] for each in facts["inputs"]] == ["x"]
    assert facts["outputs"] == [{"name": "y", "op": "AddV2"}]
    assert facts["ops"] == {"Placeholder": 1, "Const": 1, "AddV2": 1}
    assert (facts["const_parameters"], facts["weight_bytes"], facts["zero_share"]) == (4, {"float": 16}, 0.75)


def test_each_dangling_edge_is_listed_and_ends_the_summary(tmp_path):
    path = text_graph(tmp_path, 'node { name: "y" op: "AddV2" input: "ghost" input: "phantom" }')
    done = command("summarize_graph", in_graph=path)
    assert done.returncode == 255
    assert done.stdout.splitlines()[-2:] == ["Invalid input ghost for node y", "Invalid input phantom for node y"]


def test_a_cycle_fails_only_the_structure(tmp_path):
    path = text_graph(
        tmp_path, 'node { name: "ring_a" op: "Exp" input: "ring_b" } node { name: "ring_b" op: "Exp" input: "ring_a" }'
    )
    assert op_counts(summary(path)) == [(2, "Exp")]
    done = command("summarize_graph", "--print_structure", in_graph=path)
    assert done.returncode == 255
    assert "ring_" in done.stderr


def test_bad_flags_are_refused(net):
    net.input(3)
    assert "in_graph" in failure(command("summarize_graph"))
    assert "yaml" in failure(command("summarize_graph", in_graph=net.save(), format="yaml"))
