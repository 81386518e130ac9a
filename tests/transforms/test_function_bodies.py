"""What optimize_for_inference does to If, Case and While, and inside their functions."""

import collections

import numpy as np
import pytest
import tensorflow as tf

import graph_transforms
from support import graphs
from support.graphs import v1

OPTIMIZE = "optimize_for_inference"


def optimize(net, transforms=OPTIMIZE, **outputs):
    """Checks that the result computes the same, and that a second run changes nothing."""
    result = net.transform(transforms, **outputs)
    ends = (",".join(names).encode() for names in (result.report.inputs, result.report.outputs))
    again = graph_transforms.TransformGraphWithStringInputs(result.graph.SerializeToString(), *ends, OPTIMIZE)
    assert v1.GraphDef.FromString(again) == result.graph
    return result


def inner_nodes(result):
    return [node for function in result.graph.library.function for node in function.node_def]


def inner_ops(result):
    return collections.Counter(node.op for node in inner_nodes(result))


def site(result):
    (found,) = (node for node in result.graph.node if node.op.endswith(("While", "If", "Case")))
    return found


def shapes(node):
    return [tf.TensorShape(shape) for shape in node.attr["output_shapes"].list.shape]


def repeat(step, state, times=3, **options):
    return tf.while_loop(lambda i, _: i < times, lambda i, h: (i + 1, step(h)), (0, state), **options)[1]


SITES = {
    "loop": lambda net, step, x: repeat(step, x),
    "if": lambda net, step, x: tf.cond(net.flag(True), lambda: step(x), lambda: -x),
    "case": lambda net, step, x: tf.switch_case(
        net.input(name="choice", dtype=tf.int32, value=1), [lambda: -x, lambda: step(x), lambda: x * x]
    ),
    "nested": lambda net, step, x: repeat(lambda h: tf.cond(h[0, 0, 0, 0] < 1e9, lambda: step(h), lambda: -h), x),
}


@pytest.mark.parametrize("kind", SITES)
@pytest.mark.parametrize("channels", [4, 16], ids=["small", "large"])
def test_a_batch_norm_folds_inside(net, kind, channels):
    kernel, statistics = net.weights(3, 3, channels, channels), net.statistics(channels)
    y = SITES[kind](net, lambda h: net.batch_norm(net.conv(h, kernel), statistics), net.input(1, 4, 4, channels))
    result = optimize(net, y=y)
    assert "FusedBatchNorm" not in inner_ops(result)
    assert all(node.ByteSize() < 4096 for node in inner_nodes(result))
    assert site(result).op.startswith("Stateless")


def test_weights_that_were_folded_inside_can_still_be_quantized(net):
    w, scale = net.weights(64, 64), net.scale(64)
    y = repeat(lambda h: tf.tanh(h @ w * scale / 8), net.input(1, 64), times=1)
    result = net.transform(f"{OPTIMIZE} quantize_weights", y=y, tolerance=graphs.EIGHT_BIT)
    assert "Mul" not in inner_ops(result)
    assert result.graph.ByteSize() < result.request.graph.ByteSize() / 2


@pytest.mark.parametrize("other", ["before_the_loop", "other_branch"])
def test_shared_weights_are_not_copied(net, other):
    x, w, scale = net.input(1, 64), net.weights(64, 64), net.scale(64)
    if other == "before_the_loop":
        y = repeat(lambda h: tf.tanh(h @ w * scale / 8), tf.tanh(x @ w))
    else:
        y = tf.cond(net.flag(True), lambda: x @ w * scale, lambda: x @ w)
    assert optimize(net, y=y).graph.ByteSize() < 1.5 * 64 * 64 * 4


def test_two_sites_of_one_function_each_get_their_own_constants(net):
    specs = [tf.TensorSpec([2]), tf.TensorSpec([])]
    branch = tf.function(lambda x, k: x * tf.exp(k), autograph=False).get_concrete_function(*specs)
    branch.add_to_graph(v1.get_default_graph())
    x, flag = net.input(2), net.flag(True)
    a, b = (
        tf.raw_ops.If(cond=flag, input=[x, k], Tout=[tf.float32], then_branch=branch, else_branch=branch)[0]
        for k in (1.0, 2.0)
    )
    assert "Exp" not in inner_ops(optimize(net, a=a, b=b))


def test_a_constant_that_can_be_fed_stays_an_argument(net):
    factor = net.feed(tf.constant(2.0, name="factor"), 3.0)
    result = optimize(net, y=repeat(lambda h: h * factor, net.input(2)))
    assert "factor" in site(result).input


def test_a_constant_flag_decides_a_conditional_inside_a_loop(net):
    training = tf.logical_not(True)
    y = repeat(lambda h: tf.cond(tf.identity(training), lambda: tf.nn.dropout(h, 0.5), lambda: h + 1), net.input(2))
    assert inner_ops(optimize(net, y=y)).keys() == {"Const", "Less", "AddV2"}


def test_unused_loop_variables_go_and_the_rest_keep_their_readers(net):
    x = net.input(2)
    step = lambda i, unused, helper, h: (i + 1, tf.sin(unused), tf.cos(helper), h + helper)  # noqa: E731
    result = optimize(net, y=tf.while_loop(lambda i, *_: i < 3, step, (0, tf.exp(x), x * 2, x))[3])
    assert "Sin" not in inner_ops(result) and "Cos" in inner_ops(result) and result.lacks("Exp")


def test_unused_results_of_a_conditional_go(net):
    x = net.input(2)
    y = tf.cond(net.flag(False), lambda: (tf.sin(x), -x), lambda: (tf.cos(x), x * x))[1]
    assert inner_ops(optimize(net, y=y)) == {"Neg": 1, "Mul": 1}


def test_a_listed_loop_keeps_its_ports(net):
    x = net.input(2)
    tf.while_loop(lambda i, *_: i < 3, lambda i, a, b: (i + 1, tf.sin(a), b * 2), (0, x, x + 1), name="loop")
    result = net.transform(OPTIMIZE, "loop:4")
    assert "Sin" in inner_ops(result)


def test_a_write_inside_a_loop_stays_although_no_result_needs_it(net):
    table = tf.lookup.experimental.MutableHashTable(tf.int32, tf.float32, -1.0)

    def step(i, h):
        with tf.control_dependencies([table.insert(i, h)]):
            return i + 1, h * 2

    count, _ = tf.while_loop(lambda i, _: i < 3, step, (0, net.input()))
    result = optimize(net, y=table.lookup(count - 1))
    assert site(result).op == "While" and "LookupTableInsertV2" in inner_ops(result)


def test_variables_that_start_alike_are_merged_only_if_they_stay_alike(net):
    x = net.input(2)
    step = lambda i, a, b, c, d: (i + 1, tf.sin(a) + c, tf.sin(b) + c, tf.sin(c) + d, tf.cos(d))  # noqa: E731
    _, a, b, c, d = tf.while_loop(lambda i, *_: i < 3, step, (0, x, x, x, x))
    assert inner_ops(optimize(net, a=a, b=b, c=c, d=d))["Sin"] == 2


def test_shapes_are_known_inside_a_loop_and_after_it(net):
    x = v1.placeholder(tf.float32, [None, 3], name="x")
    y = repeat(lambda h: h + tf.cast(tf.shape(h)[0], tf.float32), net.feed(x))

    def pin(graph):
        graphs.node(graph, "x").attr["shape"].shape.dim[0].size = 6

    result = net.transform(OPTIMIZE, y=y, edit=pin)
    assert "Shape" not in inner_ops(result) and shapes(site(result))[-1] == [6, 3]


def test_a_variable_that_grows_is_not_taken_to_keep_its_first_shape(net):
    def step(i, grows, follows):
        return i + 1, tf.concat([grows, grows], 0), grows * tf.cast(tf.shape(follows)[0], tf.float32)

    x, open_rows = net.input(1, 3), tf.TensorShape([None, 3])
    y = tf.while_loop(lambda i, *_: i < 4, step, (0, x, x + 1), (tf.TensorShape([]), open_rows, open_rows))[2]
    assert "Shape" in inner_ops(optimize(net, y=y))


def test_an_invariant_is_computed_before_the_loop(net):
    a, b = net.input(3, 3, name="a"), net.input(3, 3, name="b")
    result = optimize(net, y=repeat(lambda h: h + tf.exp(a @ b), net.input(3, 3)))
    assert inner_ops(result).keys().isdisjoint({"MatMul", "Exp"})


def test_an_invariant_that_may_fail_stays_in_a_loop_that_may_take_no_step(net):
    table, index = net.input(3, name="table"), net.input(name="index", dtype=tf.int32, value=7)
    times = net.input(name="times", dtype=tf.int32, value=0)
    result = optimize(net, y=repeat(lambda h: h + tf.gather(tf.exp(table), index), net.input(), times))
    assert "GatherV2" in inner_ops(result) and "Exp" not in inner_ops(result)


def test_noise_is_drawn_anew_in_each_step(net):
    size = net.input(1, name="size", dtype=tf.int32, value=[2])
    result = net.apply(OPTIMIZE, y=repeat(lambda h: h + tf.reduce_sum(tf.random.normal(size)), net.input()))
    assert "RandomStandardNormal" in inner_ops(result)


def test_what_is_declined_inside_is_reported_at_the_loop(net):
    y = repeat(lambda h: h + tf.gather(tf.range(1e5, name="ramp"), tf.cast(tf.abs(h), tf.int32)), net.input(2))
    result = optimize(net, y=y)
    (declined,) = result.report.declined
    assert declined.node == site(result).name and "ramp" in declined.reason


def test_no_function_is_touched_where_a_tensor_is_updated_in_place(net):
    step = lambda h: h + tf.raw_ops.InplaceAdd(x=h * 1.0, i=[0], v=[1.0])  # noqa: E731
    result = net.transform(OPTIMIZE, y=repeat(step, net.input(2)))
    assert inner_ops(result) == inner_ops(result.before())


def test_a_loop_inside_a_v1_branch_stays_there(net):
    x, w, flag = net.input(1, 64), net.weights(64, 64), net.flag(False)
    off, on = tf.raw_ops.Switch(data=x, pred=flag)
    scale = net.scale(64)
    y = tf.raw_ops.Merge(inputs=[off, repeat(lambda h: tf.tanh(h @ w * scale / 8), on)]).output
    result = optimize(net, y=y)
    graphs.assert_close(*(each.run(feeds={"flag:0": np.True_}) for each in (result.before(), result)))
    assert "Mul" not in inner_ops(result)


def test_deep_nesting_takes_no_more_than_its_share_of_time(net):
    w = net.scale(2)

    def nest(depth):
        return (lambda h: h * (w * 0.5)) if depth == 0 else lambda h: repeat(nest(depth - 1), h, times=1)

    assert inner_ops(optimize(net, y=nest(10)(net.input(2))))["Mul"] == 1
