import numpy as np
import tensorflow as tf

from support.rules import declines, rewrites

raw = tf.raw_ops


def size(x, axis):
    return raw.Shape(input=x)[axis]


def test_a_computed_shape_with_a_free_batch_becomes_constant(net):
    x = tf.tanh(net.input(None, 8))
    result = rewrites(net, "make_shape_constant", "Tanh Reshape", y=tf.reshape(x, [size(x, 0), 2, size(x, 1) // 2]))
    assert list(result.value(result["y"].input[1])) == [-1, 2, 4]


def test_a_size_beside_a_zero_is_not_left_open(net):
    x = net.input(None, 0, value=np.zeros((2, 0)))
    declines(net, "make_shape_constant", y=tf.reshape(x, [size(x, 0), 0, 4]))


def test_a_reshape_to_the_same_unknown_sizes_goes(net):
    x = net.input(None, None, 4)
    rewrites(net, "remove_idle_reshapes", "Tanh", y=tf.reshape(tf.tanh(x), [size(x, 0), size(x, 1), 4]))


def test_a_reshape_that_swaps_unknown_sizes_stays(net):
    x = net.input(None, None, value=np.ones((2, 3)))
    declines(net, "remove_idle_reshapes", y=tf.reshape(x, [size(x, 1), size(x, 0)]))


def test_sizes_that_may_have_been_broadcast_are_not_taken_for_the_same(net):
    x, other = net.input(None, 4, value=np.ones((1, 4))), net.input(None, 4, name="other")
    result = net.transform("optimize_for_inference", y=tf.fill(raw.Shape(input=x + other), 1.0))
    assert result.ops()["AddV2"] == 1


def test_a_reversing_slice_stays(net):
    declines(net, "remove_idle_reshapes", y=net.input(2, 4)[:, ::-1])


def test_dense_layers_on_sequences_need_no_shape_arithmetic(net):
    x = net.input(None, 5, 4)
    for _ in range(3):
        x = tf.tanh(tf.tensordot(x, net.weights(4, 4), 1) + net.weights(4))
    rewrites(net, "cancel_layout_changes", "Reshape Reshape" + " MatMul BiasAdd Tanh" * 3, y=x)


def test_two_unknown_sizes_are_measured_once_for_all_layers(net):
    x = net.input(None, None, 4)
    for _ in range(3):
        x = tf.cumsum(tf.tensordot(x, net.weights(4, 4), 1), 1)
    ops = "Shape StridedSlice StridedSlice Pack" + " Reshape MatMul Reshape Cumsum" * 3
    rewrites(net, "pack_shape_from_sources", ops, y=x)


def test_a_size_is_measured_where_it_first_appears(net):
    x = net.input(None, 4)
    result = rewrites(net, "measure_size_at_source", "Shape StridedSlice Range", y=tf.range(size(net.dense(x), 0)))
    assert result.lacks("MatMul")


def test_a_shape_is_taken_before_elementwise_ops(net):
    rewrites(
        net, "measure_earlier", "Shape Fill", y=tf.fill(raw.Shape(input=tf.tanh(net.input(None, None) * 2.0)), 1.0)
    )


def test_a_run_of_reshapes_becomes_one(net):
    x = tf.transpose(tf.expand_dims(tf.reshape(net.input(None, 8), [-1, 2, 4]), 1), [0, 2, 1, 3])
    rewrites(net, "merge_reshapes", "Reshape", y=tf.squeeze(x, 2))


def test_an_open_size_in_an_empty_batch_is_kept(net):
    x = net.input(None, None, 4, value=np.zeros((0, 3, 4)))
    flat = tf.reshape(x, [-1, 4])
    rows = tf.reshape(flat, [size(x, 0), size(x, 1), 4])
    (found,) = net.transform("optimize_for_inference", y=tf.reshape(rows, [size(x, 0), -1, 2, 2])).run()
    assert found.shape == (0, 3, 2, 2)


def test_a_reshape_after_a_mean_becomes_keep_dims(net):
    rewrites(
        net, "choose_keep_dims", "Mean", y=tf.reshape(tf.reduce_mean(net.input(None, 3, 3, 4), [1, 2]), [-1, 1, 1, 4])
    )


def test_a_reshape_to_other_axes_is_no_keep_dims(net):
    declines(net, "choose_keep_dims", y=tf.reshape(tf.reduce_mean(net.input(None, 3, 3, 4), [1, 2]), [-1, 4, 1, 1]))


def test_only_concatenations_along_one_axis_merge(net):
    x = net.input(None, 2, 2)
    y = tf.concat([tf.concat([tf.concat([x, -x], 1), tf.tile(x, [1, 2, 1])], 2), tf.repeat(x, 2, 1)], 2)
    assert net.transform("optimize_for_inference", y=y).rules()["merge_concats"] == 1


def test_transposes_merge_and_cancel(net):
    x = net.input(None, 2, 3, 4)
    once = tf.transpose(x, [0, 2, 3, 1])
    y, z = tf.tanh(tf.transpose(once, [0, 3, 1, 2])), tf.transpose(once, [0, 2, 1, 3])
    rewrites(net, "merge_transposes", "Tanh Transpose", y=y, z=z)


def test_channels_first_arithmetic_between_transposes_needs_none(net):
    x = tf.transpose(net.input(None, 3, 3, 4), [0, 3, 1, 2])
    x = tf.concat([tf.tanh(x) * net.scale(4, 1, 1), x - tf.reduce_mean(x, 1, keepdims=True)], 1)
    rewrites(net, "cancel_layout_changes", "Tanh Mul Mean Sub ConcatV2", y=tf.transpose(x, [0, 2, 3, 1]))


def test_a_run_is_not_moved_for_no_gain(net):
    declines(net, "cancel_layout_changes", y=tf.transpose(tf.tanh(net.input(None, 3, 4)), [0, 2, 1]))


def test_a_softmax_holds_its_axis(net):
    x = tf.nn.softmax(tf.transpose(net.input(None, 3, 4), [0, 2, 1]))
    declines(net, "cancel_layout_changes", y=tf.transpose(x, [0, 2, 1]))


def test_a_transposed_operand_goes_into_the_flag(net):
    x = net.input(None, 3, 4)
    rewrites(net, "transpose_by_flag", "BatchMatMulV2", y=x @ tf.transpose(x, [0, 2, 1]))


def test_a_complex_operand_is_not_conjugated(net):
    x = tf.complex(net.input(None, 3, 4), 1.0)
    declines(net, "transpose_by_flag", y=tf.math.imag(x @ tf.transpose(x, [0, 2, 1])))


def test_attention_keeps_only_its_products_and_heads(net):
    x = net.input(None, 5, 8)
    q, k = (tf.reshape(x @ net.weights(8, 8), [-1, 5, 2, 4]) + net.weights(2, 4) for _ in range(2))
    scores = tf.transpose(tf.transpose(k, [0, 2, 1, 3]) @ tf.transpose(q * 0.5, [0, 2, 3, 1]), [0, 1, 3, 2])
    ops = "BatchMatMulV2 Softmax" + " BatchMatMulV2 BiasAdd Reshape Transpose" * 2
    result = rewrites(net, "swap_matmul_operands", ops, y=tf.nn.softmax(scores))
    assert {"hoist_over_reshape", "hoist_scalar_factor"} <= set(result.rules())


def test_the_scale_of_attention_passes_an_einsum(net):
    x = net.input(None, 5, 8)
    scores = tf.einsum("bsh,bth->bst", tf.tanh(x), x @ net.weights(8, 8)) * 0.35
    rewrites(net, "hoist_scalar_factor", "Tanh BatchMatMulV2 Einsum", y=scores)


def test_a_bias_across_other_axes_stays_after_its_reshape(net):
    declines(net, "hoist_over_reshape", y=tf.reshape(net.dense(net.input(4, 3)), [2, 4, 2]) + net.weights(2, 1, 2))


def test_the_scale_of_an_embedding_goes_into_its_table(net):
    ids = net.input(None, 3, dtype=np.int32, value=[[0, 4, 2]])
    rewrites(net, "hoist_scalar_factor", "GatherV2", y=tf.gather(net.weights(500, 4), ids) * 2.0)


def test_a_shared_table_is_not_scaled(net):
    ids, table = net.input(None, 3, dtype=np.int32, value=[[0, 4, 2]]), net.weights(500, 4)
    declines(net, "hoist_scalar_factor", y=tf.gather(table, ids) * 2.0, z=tf.gather(table, ids + 1))


def test_only_private_weights_are_stored_transposed(net):
    x, shared = net.input(None, 4), net.weights(4, 4)
    y = tf.matmul(
        tf.tanh(tf.matmul(tf.tanh(x @ shared), shared, transpose_b=True)), net.weights(3, 4), transpose_b=True
    )
    result = rewrites(net, "store_weights_transposed", "MatMul Tanh MatMul Tanh MatMul", y=y)
    assert sum(node.attr["transpose_b"].b for node in result.graph.node) == 1
