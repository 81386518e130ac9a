import re

import numpy as np
import pytest
import tensorflow as tf

from support import graphs
from support.graphs import v1
from support.net import CPU

FOLD = "fold_constants"


def test_a_constant_operand_is_replaced_by_its_value(net):
    x = net.input(3)
    tf.tanh(x, name="unneeded")
    with tf.device(CPU):
        operand = tf.exp(net.weights(3) * 2.0, name="operand")
    result = net.transform(FOLD, tf.add(x, operand, name="y"))
    folded = result[result["y"].input[1]]
    assert re.fullmatch(r"operand/_\d+__cf__\d+", folded.name)
    assert (folded.op, folded.device, len(result.names())) == ("Const", "", 3)
    original = result.original()
    assert original["y"].input[1].partition("/")[0] == "operand"
    np.testing.assert_array_equal(result.value(folded.name), original.value(original["y"].input[1]))


@pytest.mark.parametrize(
    "constant",
    [
        pytest.param(lambda: tf.strings.join([["a", "b"], "c"]), id="string"),
        pytest.param(lambda: tf.range(5, dtype=tf.int64) * 2**40, id="int64"),
        pytest.param(lambda: tf.logical_not([True, False]), id="bool"),
        pytest.param(lambda: tf.cast([1.5, 2.5], tf.half), id="half"),
        pytest.param(lambda: tf.complex([1.0], [2.0]), id="complex"),
        pytest.param(lambda: tf.exp(tf.zeros([0, 3])), id="empty"),
        pytest.param(lambda: tf.exp(tf.constant(0.5, shape=[4, 4])), id="repeated_value"),
        pytest.param(lambda: tf.math.top_k([1.0, 3.0, 2.0], 2).indices, id="second_port"),
    ],
)
def test_a_listed_output_keeps_its_op_and_its_operand_of_any_type_folds(net, constant):
    assert net.transform(FOLD, y=constant()).ops() == {"Const": 1, "Identity": 1}


def test_each_port_that_is_read_gets_its_own_constant(net):
    first, _, third = tf.unstack(net.weights(3, 4))
    result = net.transform(FOLD, tf.add_n([net.input(4), first, third, third]))
    assert result.ops() == {"Placeholder": 1, "Const": 2, "AddN": 1}


def test_pruned_weights_are_stored_once(net):
    mask = tf.constant((net.random(32, 32) > 0).astype(np.float32), name="mask")
    result = net.transform(FOLD, y=tf.matmul(net.input(2, 32), net.frozen(mask) * net.frozen(net.weights(32, 32))))
    assert result.lacks("Mul")
    assert result.constant_bytes() <= 5000


def test_colocation_with_a_folded_node_is_dropped(net):
    w = net.weights(4, 2)
    table = tf.identity(w, name="w/read")
    with v1.colocate_with(w):
        y = tf.gather(table, net.input(2, name="ids", dtype=tf.int32, value=[3, 0]), name="y")
    assert net.transform(FOLD, y).lacks("Identity")


def test_a_generated_name_that_is_taken_is_made_unique(net):
    taken = [net.input(name=f"operand/_{i}__cf__{j}") for i in range(3) for j in range(3)]
    result = net.transform(FOLD, y=tf.add_n([*taken, tf.exp(1.0, name="operand")]))
    assert result.ops() == {"Placeholder": 9, "Const": 1, "AddN": 1, "Identity": 1}


@pytest.mark.parametrize("parameter", ["exclude_op=Exp", "exclude_node=kept"])
def test_excluded_nodes_stay_and_their_operands_fold(net, parameter):
    result = net.transform(f"{FOLD}({parameter})", y=net.input(3) + tf.exp(tf.tanh(net.weights(3)), name="kept"))
    assert "kept" in result
    assert result.lacks("Tanh")


def test_stateful_ops_are_not_run(net):
    path = net.folder / "written"
    with tf.control_dependencies([tf.io.write_file(str(path), "text")]):
        y = tf.raw_ops.RandomUniform(shape=[3], dtype=tf.float32) * 2.0
    assert {"RandomUniform", "WriteFile", "Mul"} <= net.apply(FOLD, y=y).ops().keys()
    assert not path.exists()


@pytest.mark.parametrize(("parameter", "kept"), [("", {"x"}), ("clear_output_shapes=false", {"x", "y"})])
def test_output_shapes_are_cleared_except_on_inputs(net, parameter, kept):
    def annotate(graph):
        for node in graph.node:
            node.attr["_output_shapes"].list.shape.add().dim.add(size=3)

    result = net.transform(f"{FOLD}({parameter})", y=net.input(3), edit=annotate)
    assert {node.name for node in result.graph.node if "_output_shapes" in node.attr} == kept


def test_default_attributes_are_filled_in(net):
    assert "transpose_a" in net.transform(FOLD, net.dense(net.input(2, 3)), edit=graphs.without_defaults)["dense"].attr


def test_the_size_limit_stops_only_a_fold_that_grows(net):
    x = net.input(8, 8)
    y = x + tf.transpose(net.weights(8, 8)) + tf.tile(net.weights(1, 8), [8, 1])
    limited = net.transform(f"{FOLD}(max_constant_size_in_bytes=100)", y)
    assert limited.lacks("Transpose")
    assert limited.ops()["Tile"] == 1
    assert "Tile" in [each.node for each in limited.report.declined]
    assert net.transform(FOLD, y).lacks("Transpose", "Tile")


def test_the_default_size_limit_is_ten_mebibytes(net):
    large = tf.matmul(net.input(1, 1700), tf.transpose(net.weights(1700, 1700)))
    result = net.transform(FOLD, y=large, z=tf.matmul(large, tf.tile(net.weights(1, 1700), [1700, 1])))
    assert result.lacks("Transpose")
    assert result.ops()["Tile"] == 1


@pytest.mark.parametrize("measure", ["Shape", "Size", "Rank", "ShapeN"])
def test_known_shapes_fold_even_if_excluded(net, measure):
    x = tf.tanh(net.input(2, 3))
    measured = tf.raw_ops.ShapeN(input=[x, x])[1] if measure == "ShapeN" else getattr(tf.raw_ops, measure)(input=x)
    assert net.transform(f"{FOLD}(exclude_op={measure})", y=measured).lacks(measure)


def test_arithmetic_on_known_dimensions_folds(net):
    x = net.input(None, 2, 3)
    shape = tf.raw_ops.Shape(input=x)
    assert net.transform(FOLD, y=tf.reshape(x, [-1, shape[1] * shape[2]])).lacks("Shape", "Pack")


def test_an_unknown_dimension_is_still_measured(net):
    x = net.input(None, 2, 3)
    shape = tf.raw_ops.Shape(input=x)
    result = net.transform(FOLD, y=tf.reshape(x, [shape[0], shape[1] * shape[2]]))
    assert result.lacks("Mul")
    assert result.run(feeds={"x:0": net.random(9, 2, 3)})[0].shape == (9, 6)


def test_a_shape_that_a_loop_changes_is_still_measured(net):
    def grow(graph):  # Python refuses to build a loop that changes a shape it knows.
        graphs.node(graph, "while/copies").attr["value"].tensor.CopyFrom(tf.make_tensor_proto([2]))

    def step(h):
        return tf.tile(h, tf.constant([1], name="copies")) + tf.cast(tf.raw_ops.Size(input=h), tf.float32)

    result = net.transform(FOLD, y=net.loop(step, net.input(2)), edit=grow)
    assert result.run()[0].shape == (16,)


def test_an_unlisted_placeholder_is_left_and_the_rest_folds(net):
    y = net.input(3) * tf.exp(net.weights(3)) + net.input(3, name="bias")
    assert net.transform(FOLD, y=y, inputs=["x"]).lacks("Exp")


def test_a_placeholder_with_default_folds_unless_it_is_listed(net):
    listed = net.feed(v1.placeholder_with_default(2.0, [], name="listed"), 5.0)
    result = net.transform(FOLD, y=listed * v1.placeholder_with_default(3.0, [], name="unlisted"))
    assert result["listed"].op == "Placeholder"
    assert result.lacks("PlaceholderWithDefault")


def test_any_node_may_be_an_input_and_is_then_not_constant(net):
    fed = net.feed(net.weights(3)), net.feed(tf.tanh(net.weights(3), name="hidden"))
    net.input(2, name="unread")
    result = net.transform(FOLD, y=tf.exp(fed[0]) + tf.exp(fed[1]), inputs=["w:0", "hidden", "unread"])
    assert result.ops()["Exp"] == 2


def test_a_noop_may_be_an_output(net):
    x = net.input(3)
    result = net.transform(FOLD, tf.group(net.guard(x * tf.exp(net.weights(3))), name="done"))
    assert result.waits_for("done", "guard")
    assert result.lacks("Exp")


def test_an_expression_that_fails_is_left_and_the_rest_folds(net):
    x = net.input(3)
    chosen = net.cond(net.flag(False), lambda: x * tf.gather([1.0, 2.0], [5]), lambda: x + 1.0)
    result = net.transform(FOLD, y=chosen * tf.exp(net.weights(3)))
    assert result.lacks("Exp")
    assert result.ops()["GatherV2"] == 1


def test_a_call_with_constant_arguments_does_not_stop_the_rest(net):
    (doubled,) = net.call(lambda w: w * 2.0, net.weights(3))
    assert net.transform(FOLD, y=net.input(3) * tf.exp(net.weights(3)) + doubled).lacks("Exp")


def test_folded_constants_stay_in_their_loop_and_branch(net):
    def choose(flag):
        return net.cond(flag, lambda: tf.exp(1.0), lambda: tf.exp(-1.0))

    y = net.loop(lambda h: h * tf.exp(net.weights(3)), net.input(3))
    assert net.transform(FOLD, y=y, on=choose(net.flag(True)), off=choose(net.flag(False))).lacks("Exp")


def test_a_folded_constant_waits_for_what_its_nodes_waited_for(net):
    x, w = net.input(3), net.weights(3)
    with net.guarded(x):
        operand = tf.exp(w)
    result = net.transform(FOLD, tf.add(x, tf.tanh(operand), name="y"))
    assert result.lacks("Exp", "Tanh")
    assert result.waits_for("y", "guard")


def test_a_control_edge_without_effect_does_not_stop_a_fold(net):
    with tf.control_dependencies([tf.no_op()]):
        operand = tf.exp(tf.identity(net.weights(3)))
    assert net.transform(FOLD, net.input(3) + operand).lacks("Exp", "Identity")


@pytest.mark.parametrize("taken", [False, True])
@pytest.mark.parametrize("form", ["Switch", "StatelessIf", "If"])
def test_a_conditional_on_a_constant_collapses(net, form, taken):
    def other():
        noise = tf.raw_ops.RandomUniform(shape=[3], dtype=x.dtype, seed=1) if form == "If" else 1.0
        return tf.sin(x) * noise

    x = net.input(3)
    branches = (lambda: tf.tanh(x) * 2.0, other)[:: 1 if taken else -1]
    y = (net.cond if form == "Switch" else tf.cond)(tf.logical_not(not taken), *branches)
    result = net.transform(FOLD, y=y)
    assert form in result.before().ops()
    assert result.lacks(form, "Merge", "Sin", "RandomUniform")


@pytest.mark.parametrize("constant", ["outer", "inner"])
def test_of_nested_conditionals_only_the_live_one_stays(net, constant):
    def live(if_true):
        return net.cond(flag, if_true, lambda: x)

    def decided(if_false):
        return net.cond(never, lambda: net.loop(tf.sin, x), if_false)

    x, flag, never = net.input(), net.flag(True), tf.constant(False)
    outer, inner = (decided, live) if constant == "outer" else (live, decided)
    result = net.transform(FOLD, y=outer(lambda: inner(lambda: tf.constant(2.0))))
    assert result.lacks("Sin", "Enter")
    assert result.ops()["Merge"] == 1
    assert result.run(feeds={"flag:0": False}) == [net.feeds["x:0"]]


def test_the_index_of_a_collapsed_merge_can_still_be_read(net):
    if_false, if_true = tf.raw_ops.Switch(data=net.input(3), pred=True)
    merged = tf.raw_ops.Merge(inputs=[tf.sin(if_false), tf.tanh(if_true)])
    assert net.transform(FOLD, y=merged.output, index=merged.value_index).lacks("Sin")


def test_a_training_flag_that_defaults_to_false_takes_its_dropout_with_it(net):
    hidden = net.dense(net.input(2, 5))
    training = v1.placeholder_with_default(False, [], name="training")
    y = net.cond(training, lambda: tf.nn.dropout(hidden, 0.5, seed=1), lambda: hidden)
    assert net.transform(f"{FOLD} strip_unused_nodes", y=y).lacks("Switch", "Merge", "RandomUniform")


def test_a_tensor_that_is_both_input_and_output_is_refused(net):
    assert "image" in net.refusal(FOLD, net.input(3, name="image"))
