"""What holds for every rule."""

import numpy as np
import pytest
import tensorflow as tf

import graph_transforms
from support.rules import declines, rewrites

OPTIMIZE = "optimize_for_inference"


def test_a_rule_can_be_skipped(net):
    y = net.input(4) / 3.0 * 2.0
    assert net.transform(f"{OPTIMIZE}(skip=multiply_by_reciprocal, skip=remove_identities)", y=y).ops()["RealDiv"] == 1


def test_a_misspelt_rule_is_refused_with_the_right_name(net):
    assert "'merge_reshapes'" in net.refusal(f"{OPTIMIZE}(skip=merge_reshape)", y=net.input(4))


def test_the_report_counts_each_rule(net):
    x, w = net.input(4), net.weights(40)
    with net.guarded(x), tf.control_dependencies([tf.exp(x)]):
        y = tf.tanh(x) + tf.tanh(x)
    y = tf.gather(w, tf.cast(y, tf.int32) + 2) + tf.gather(
        tf.constant(tf.get_static_value(w)), tf.cast(x, tf.int32) + 1
    )
    counts = net.transform(OPTIMIZE, y=tf.stop_gradient(tf.identity(y)) * tf.exp(1.0)).rules()
    assert counts["remove_debug_ops"] >= 1 <= counts["fold_constants"]
    assert counts["remove_idle_controls"] >= 1 <= counts["remove_identities"]
    assert counts["merge_duplicates"] >= 1 == counts["merge_equal_weights"]


def test_dropout_of_rate_zero_goes(net):
    x = net.input(None, 4)
    rewrites(net, "remove_idle_dropout", "Tanh", y=tf.tanh(tf.nn.dropout(x, tf.constant(1.0) - 1.0)))


def test_a_constant_that_can_be_fed_is_no_constant(net):
    factor = net.feed(tf.constant(1.0), 5.0)
    assert "remove_idle_arithmetic" not in net.transform(OPTIMIZE, y=net.input(4) * factor).rules()


@pytest.mark.parametrize("flow", ["loop", "branch"])
def test_new_nodes_stay_in_their_loop_or_branch(net, flow):
    def step(h):
        return tf.tanh(h / 3.0 * 2.0)

    x = net.input(2, 4)
    y = net.loop(step, x) if flow == "loop" else net.cond(net.flag(True), lambda: step(x), lambda: -x)
    assert net.transform(OPTIMIZE, y=y).rules()["merge_constant_factors"] == 1


def test_a_write_that_a_removed_node_waited_for_still_happens(net):
    table = tf.lookup.experimental.MutableHashTable(tf.int64, tf.float32, -1.0)
    with tf.control_dependencies([table.insert(np.int64([3]), [5.0])]):
        inner = net.input(1) * 2.0
    y = table.lookup(tf.cast(inner * 3.0 * 0.0, tf.int64) + 3)
    assert net.transform(OPTIMIZE, y=y).run() == [5.0]


def test_a_write_that_only_a_print_reads_still_happens(net):
    table = tf.lookup.experimental.MutableHashTable(tf.int64, tf.float32, -1.0)
    with tf.control_dependencies([table.insert(np.int64([3]), [5.0])]):
        note = tf.constant(1)
    key = tf.raw_ops.Print(input=net.input(1, dtype=tf.int64, value=[3]), data=[note], first_n=0)
    result = net.transform(OPTIMIZE, y=table.lookup(key))
    assert result.lacks("Print")
    assert result.run() == [5.0]


def test_a_print_to_a_file_stays(net):
    x = net.input(4)
    with tf.control_dependencies([tf.print(x, output_stream=f"file://{net.folder}/audit.log")]):
        y = tf.tanh(x)
    assert net.transform(OPTIMIZE, y=y).ops()["PrintV2"] == 1


@pytest.mark.parametrize("transform", [OPTIMIZE, "merge_duplicate_nodes", "fold_constants"])
def test_tensors_that_are_updated_in_place_stay_apart(net, transform):
    def updated(x, row):
        return tf.raw_ops.InplaceAdd(x=x, i=[row], v=[[10.0] * 3])

    x = net.input(2, 3)
    copies = tf.square(x), tf.square(tf.debugging.check_numerics(x, "x"))
    result = net.apply(
        transform, y=updated(copies[0], 0) - updated(copies[1], 1), z=updated(tf.reshape(net.weights(6), [2, 3]), 0)
    )
    assert (result.ops()["Square"], result.ops()["InplaceAdd"]) == (2, 3)
    np.testing.assert_allclose(result.run("y")[0], [[10] * 3, [-10] * 3], atol=1e-5)


def test_a_shift_and_scale_that_would_overflow_half_stay(net):
    x = net.input(1, 2, dtype=np.float16, value=[[210, 205]])
    y = (x @ tf.constant(np.eye(2, dtype=np.float16)) - np.float16([200, 200])) * np.float16([320, 320])
    declines(net, "fold_into_layer_before", "would not fit", y=y)


def test_a_scale_that_would_flush_weights_to_zero_stays(net):
    y = (net.input(1, 2, value=[[1e30, 1e30]]) @ tf.constant([[1e-20, 2e-20], [3e-20, 4e-20]])) * [1e-20, 1e-20]
    declines(net, "fold_into_layer_before", "would not fit", y=y)


def test_a_mismatch_names_the_rule_at_fault(net):
    """With no tolerance at all, the one rewrite that changes the rounding is at fault."""
    x = tf.identity(tf.reshape(tf.reshape(net.input(64, 8), [-1]), [64, 8]))
    tf.identity(tf.tanh(net.dense(tf.stop_gradient(x)) * net.scale(4)) + tf.exp(1.0), name="y")
    with pytest.raises(RuntimeError, match=r"rule at fault is fold_into_layer_before, at node .*skip="):
        graph_transforms.transform_file(net.save(), net.folder / "out.pb", verify_tolerance=0)
