"""Graphs on which a plausible rewrite gives a wrong result. Each is also run as written, as a converter would."""

import numpy as np
import pytest
import tensorflow as tf

from models.saving import frozen
from properties import checks, idioms
from support import graphs
from support.graphs import v1
from support.rules import declines, rewrites

raw = tf.raw_ops


def assert_same_as_written(result):
    graphs.assert_close(result.before().run(optimizers=False), result.run(optimizers=False))


@pytest.mark.parametrize("transform", ["optimize_for_inference", "fold_constants"])
def test_a_merge_has_no_size_that_only_one_branch_has(net, transform):
    x = net.input(None, 3)
    merged = net.cond(tf.shape(x)[0] > 4, lambda: x[:4], lambda: x)
    result = net.transform(transform, rows=tf.shape(merged)[0], extra=tf.shape(x)[0] - tf.shape(merged)[0])
    assert result.run() == [4, 2]


def test_a_cross_entropy_may_broadcast_its_logits(net):
    logits, labels = net.input(1, 3), net.input(None, 3, name="labels")
    losses = raw.SoftmaxCrossEntropyWithLogits(features=logits, labels=labels).loss
    assert net.transform("optimize_for_inference", y=raw.Shape(input=losses)[0]).run() == [6]


def test_a_size_that_is_fed_is_kept_beside_an_empty_batch(net):
    x, width = net.input(None, 6, value=np.zeros((0, 6))), net.input(name="width", dtype=tf.int32, value=5)
    result = net.transform("optimize_for_inference", y=tf.reshape(x, [tf.shape(x)[0], width]))
    assert result.run()[0].shape == (0, 5)


@pytest.mark.parametrize(
    ("copy", "later"),
    [
        (lambda v: v * 1.0, tf.negative),
        (lambda v: raw.Snapshot(input=v), tf.negative),
        (lambda v: v * 2, lambda a: a * 3),
        (lambda v: tf.stack([v]) * 1, tf.negative),
    ],
    ids=["times_one", "snapshot", "two_factors", "stacked"],
)
def test_a_value_from_before_an_update_is_not_read_after_it(net, copy, later):
    variable = v1.Variable([1.0, 2.0], name="v", use_resource=False)
    old, x = copy(variable), net.input(2, value=[10, 20])
    with tf.control_dependencies([old]):
        update = v1.assign_add(variable, x)
    with tf.control_dependencies([update]):
        tf.identity(later(old), name="y")
    result = frozen(net.save(), outputs="y", verify=False)
    found = []
    for graph in v1.get_default_graph(), graphs.load(result.graph):
        with v1.Session(graph=graph) as session:
            session.run("v/Assign")
            found.append(session.run("y:0", net.feeds))
    np.testing.assert_array_equal(*found)


def test_a_broadcast_is_not_split_over_more_axes_than_a_kernel_takes(net):
    order = [0, 1, 3, 2, 4, 5]
    windows = tf.transpose(net.input(None, 2, 3, 2, 3, 4), order)
    declines(net, "cancel_layout_changes", y=tf.transpose(windows + net.weights(1, 2, 2, 1, 1, 4), order))


PASSES_ON = {
    "slice": lambda x: x[::-1],
    "concatenation": lambda x: tf.concat([x, -x], 0),
    "relu": tf.nn.relu,
    "maximum": lambda x: tf.reduce_max(x[None], 0),
    "wider_type": lambda x: tf.cast(x, tf.float64),
    "many_steps": lambda x: tf.abs(tf.nn.relu6(tf.clip_by_value(tf.nn.relu(x), 0, 9))),
}


@pytest.mark.parametrize("between", PASSES_ON)
def test_a_quotient_that_is_rounded_later_stays_exact(net, between):
    quotient = net.input(4, value=[41, 82, 123, 164]) / 41.0
    y = tf.cast(PASSES_ON[between](quotient), tf.int32)
    assert_same_as_written(declines(net, "multiply_by_reciprocal", "its last bit matters", y=y))


def test_a_quotient_that_leaves_its_branch_stays_exact(net):
    x = net.input(4, value=[41, 82, 123, 164])
    y = tf.floor(tf.cond(net.flag(True), lambda: x / 41.0, lambda: x))
    assert_same_as_written(net.transform("optimize_for_inference", y=y))


def test_a_quotient_may_change_where_a_layer_rounds_it_anyway(net):
    y = tf.floor(net.dense(tf.abs(net.input(None, 4) / 41.0)))
    rewrites(net, "multiply_by_reciprocal", "Mul Abs MatMul Floor", y=y)


@pytest.mark.parametrize(("first", "second"), [(12582912.0, -12582912.0), (-1.0, 1e-10)], ids=["rounding", "guard"])
def test_terms_whose_order_matters_are_not_folded_into_one_bias(net, first, second):
    product = tf.matmul(net.input(1, 2, value=[[1, 3.4]]), tf.eye(2))
    result = net.transform("optimize_for_inference", y=tf.math.log(product + first + second))
    assert result.declined_because("their order matters")
    assert_same_as_written(result)


def test_zeros_like_a_list_keep_its_length(net):
    x = net.input(2, 3)
    short = raw.ZerosLike(x=raw.TensorListFromTensor(tensor=x, element_shape=[3]))
    longer = raw.ZerosLike(x=raw.TensorListPushBack(input_handle=short, tensor=x[0]))
    declines(
        net, "reuse_zeros", y=raw.TensorListStack(input_handle=longer, element_shape=[3], element_dtype=tf.float32)
    )


def test_a_run_of_ops_does_not_move_to_and_fro_for_its_own_constants():
    example = idioms.example(39393)
    assert checks.Checker(example).failure(["optimize_for_inference(target=tensorflow)"]) is None
