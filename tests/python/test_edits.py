"""Each edit either gives a graph that TensorFlow runs as expected, or is refused and changes nothing."""

import numpy as np
import pytest
import tensorflow as tf

from graph_transforms import load
from support import graphs
from support.graphs import v1


def model_of(net, *outputs, **options):
    graph = v1.get_default_graph().as_graph_def(add_shapes=True)
    return load(graph, outputs=[each.name for each in outputs], **options)


def value_of(model, net, name="y"):
    return graphs.evaluate(model.to_graph_def(), [name], net.feeds)[0]


@pytest.fixture
def model(net):
    """y = -relu(x @ w)"""
    return model_of(net, tf.negative(tf.nn.relu(net.dense(net.input(2, 3)), name="relu"), name="y"))


def test_a_new_node_takes_the_name_of_the_one_that_it_replaces(net, model):
    expected, relu = value_of(model, net), model.node("relu")
    maximum = model.add("Maximum", relu.inputs[0], 0)
    model.replace(relu, maximum)
    assert (maximum.name, relu.removed) == ("relu", True)
    np.testing.assert_array_equal(value_of(model, net), expected)
    assert model.save(net.folder / "out.pb").verification.status == "passed"
    for use in (lambda: relu.name, lambda: relu.inputs, lambda: model.add("Neg", relu), lambda: model.remove(relu)):
        with pytest.raises(RuntimeError, match="has been removed"):
            use()
    assert "no longer" in repr(relu)


def test_an_output_keeps_its_name(net, model):
    expected = -value_of(model, net)
    model.bypass(model.node("y"))
    model.bypass(model.node("y"))
    np.testing.assert_array_equal(value_of(model, net), expected)


def test_operands_and_attributes_take_the_types_that_the_op_expects(net):
    x = net.input(2, 3, dtype=np.float16)
    model = model_of(net, tf.identity(x))
    (x,) = model.inputs
    joined = model.add("ConcatV2", x, np.ones((2, 1)), 1)
    total = model.add("Sum", joined, [1], keep_dims=True)
    for dtype in ("int64", np.int64, tf.int64):
        assert model.add("Cast", total, DstT=dtype).outputs[0].dtype == "int64"
    model.add("EnsureShape", total, shape=[None, 1], name="y")
    assert [each.dtype for each in joined.inputs] == ["float16", "float16", "int32"]
    np.testing.assert_allclose(value_of(model, net), net.feeds["x:0"].sum(1, keepdims=True) + 1, atol=1e-2)


def test_inputs_and_attributes_can_change_shapes(net):
    model = model_of(net, tf.nn.relu(net.conv(net.image()), name="y"))
    conv = model.node("conv")
    model.set_attr(conv, "strides", (1, 2, 2, 1))
    model.set_input(conv, 1, np.ones((1, 1, 2, 5)))
    assert model.outputs[0].shape == value_of(model, net).shape == (1, 4, 4, 5)
    assert not model.nodes("w")


def test_one_output_of_several_is_replaced(net):
    left, right = tf.split(net.input(4), 2, name="split")
    model = model_of(net, tf.add(left, right, name="y"))
    model.replace(model.tensor("split:1"), [10, 20])
    np.testing.assert_allclose(value_of(model, net), net.feeds["x:0"][:2] + np.array([10, 20]))
    model.replace(model.tensor("split"), [1, 2])
    assert not model.nodes(op="Split")


def test_a_replacement_waits_for_what_the_old_node_waited_for(net):
    x = net.input(2)
    with net.guarded(x):
        relu = tf.nn.relu(x, name="relu")
    model = model_of(net, tf.negative(relu, name="y"))
    model.replace(model.node("relu"), model.add("Maximum", model.inputs[0], 0))
    assert model.node("relu").control_inputs == (model.node("guard"),)
    model.remove(model.node("guard"))
    assert not model.node("relu").control_inputs


def test_constants_join_the_loop_of_their_reader(net):
    model = model_of(net, tf.identity(net.loop(lambda h: tf.nn.relu(h - 0.1), net.input(4)), name="y"))
    expected, (relu,), (sub,) = value_of(model, net), model.nodes(op="Relu"), model.nodes(op="Sub")
    model.replace(relu, model.add("Maximum", relu.inputs[0], 0))
    model.set_input(sub, 1, model.constant(0.1))
    np.testing.assert_array_equal(value_of(model, net), expected)
    with pytest.raises(ValueError, match="relies on each Merge"):
        model.bypass(model.nodes(op="Merge")[0])


def test_colocation_and_the_interface_follow_a_new_name(net):
    model = model_of(net, tf.identity(net.frozen(net.weights(2)), name="y"))
    model.rename(model.node("w"), "kernel")
    model.rename(model.node("y"), "z")
    assert graphs.node(model.to_graph_def(), "w/read").attr["_class"].list.s == [b"loc:@kernel"]
    assert model.save(net.folder / "out.pb").outputs == ["z:0"]


def test_an_op_that_is_not_loaded_can_be_swapped(net):
    tf.negative(tf.nn.relu(net.input(2), name="custom"), name="y")
    graph = v1.get_default_graph().as_graph_def()
    graphs.node(graph, "custom").op = "NotLoaded"
    model = load(graph)
    model.replace(model.node("custom"), model.add("Abs", model.inputs[0]))
    np.testing.assert_array_equal(value_of(model, net), -abs(net.feeds["x:0"]))


def test_an_op_whose_shape_function_would_crash_has_no_shape(model):
    node = model.add("BoostedTreesAggregateStats", -1, [0.0], [[1.0]], [3], max_splits=2, num_buckets=3)
    assert node.outputs[0].shape is None


REFUSED = {
    "would make a cycle": lambda m: m.replace(m.node("relu"), m.node("y")),
    "'y' depends on node 'relu'": lambda m: m.set_input(m.node("relu"), 0, m.node("y")),
    "it is int32, not float": lambda m: m.replace(m.node("relu"), m.node("integer")),
    r"it is of shape \[2,3\], not \[2,4\]": lambda m: m.bypass(m.node("dense")),
    "input 1 must be float, but 'integer' is int32": lambda m: m.add("Mul", m.node("relu"), m.node("integer")),
    "input 0 must be float": lambda m: m.set_input(m.node("y"), 0, m.node("integer")),
    "Dimensions must be equal": lambda m: m.add("Mul", m.node("relu"), [1, 2, 3]),
    "must be equal, but are 3 and 4": lambda m: m.set_attr(m.node("dense"), "transpose_b", True),
    "has 2 elements, not 3": lambda m: m.add("SplitV", m.node("y"), [1, 3], 1, num_split=3),
    "does not fit in int32": lambda m: m.add("Mul", m.node("integer"), 0.5),
    "does not fit in float32": lambda m: m.set_value(m.node("w"), np.full((3, 4), 1e300)),
    r"is float \[3,4\], but the value is float \[4\]": lambda m: m.set_value(m.node("w"), np.ones(4)),
    "is not a constant": lambda m: m.set_value(m.node("relu"), np.ones((2, 4))),
    "there is no op 'relu'": lambda m: m.add("relu", m.node("y")),
    "takes 2 inputs, not 1": lambda m: m.add("Mul", m.node("y")),
    "do not match 2 inputs": lambda m: m.add("Relu", m.node("y"), m.node("y")),
    "Did you mean 'alpha'": lambda m: m.add("LeakyRelu", m.node("y"), alfa=1),
    "takes float, not 'x'": lambda m: m.add("LeakyRelu", m.node("y"), alpha="x"),
    "missing attr 'DstT'": lambda m: m.add("Cast", m.node("y")),
    "would change the types": lambda m: m.set_attr(m.node("x"), "dtype", "int32"),
    r"use connect\(\)": lambda m: m.add("Placeholder", dtype="float32"),
    "set from outside": lambda m: m.replace(m.node("x"), np.ones((2, 3))),
    "already a node named 'y'": lambda m: m.rename(m.node("relu"), "y"),
    "cannot be a node's name": lambda m: m.rename(m.node("relu"), "a:1"),
    "'y' reads it": lambda m: m.remove(m.node("relu")),
    "it is an input or output": lambda m: m.remove(m.node("y")),
    "has no input -1": lambda m: m.bypass(m.node("relu"), -1),
    "belongs to another graph": lambda m: m.replace(m.node("relu"), load(m.to_graph_def()).node("dense")),
    "expected a Node": lambda m: m.remove("relu"),
    "found NoneType": lambda m: m.constant([None]),
}


@pytest.mark.parametrize("message", REFUSED)
def test_a_refused_edit_changes_nothing(model, message):
    model.constant(np.ones((2, 4), np.int32), name="integer")
    before = model.to_graph_def()
    with pytest.raises((ValueError, TypeError), match=message):
        REFUSED[message](model)
    assert model.to_graph_def() == before


def test_a_new_value_for_a_shape_leaves_no_stale_shapes(net):
    tf.nn.relu(tf.reshape(net.input(6), tf.constant([2, 3], name="sizes")), name="y")
    model = load(tf.compat.v1.get_default_graph().as_graph_def(add_shapes=True))
    model.set_value(model.node("sizes"), [3, 2])
    model.save(net.folder / "reshaped.pb")
    assert graphs.load(graphs.read(net.folder / "reshaped.pb")).get_tensor_by_name("y:0").shape == [3, 2]
