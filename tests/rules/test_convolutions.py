import numpy as np
import pytest
import tensorflow as tf

from support.rules import declines, rewrites

raw = tf.raw_ops


def padded(x, before, after):
    return tf.pad(x, [[0, 0], *[[before, after]] * (x.shape.rank - 2), [0, 0]])


def convolution(result):
    (node,) = (node for node in result.graph.node if "Conv" in node.op)
    return node


@pytest.mark.parametrize("multiplier", [1, 2])
def test_one_channel_to_a_group_is_depthwise(net, multiplier):
    y = net.conv(net.input(None, 6, 6, 4), net.weights(3, 3, 1, 4 * multiplier))
    rewrites(net, "make_depthwise", "DepthwiseConv2dNative", y=y)


def test_a_dilated_group_is_not_depthwise(net):
    y = net.conv(net.input(None, 6, 6, 4), net.weights(3, 3, 1, 4), dilations=[1, 2, 2, 1])
    declines(net, "make_depthwise", "dilations", y=y)


def compiled_groups(x, weights):
    """As Keras writes a grouped convolution."""
    return tf.function(lambda x, w: tf.nn.conv2d(x, w, 1, "SAME"), jit_compile=True, autograph=False)(x, weights)


@pytest.mark.parametrize(("depth", "ops"), [(1, "DepthwiseConv2dNative BiasAdd"), (2, "Conv2D AddV2")])
def test_groups_come_out_of_their_compiled_function(net, depth, ops):
    y = tf.nn.bias_add(compiled_groups(net.input(None, 6, 6, 4), net.weights(3, 3, depth, 4)), net.weights(4))
    rewrites(net, "inline_grouped_convolutions", ops, y=y)


def test_groups_of_an_unknown_depth_stay_compiled(net):
    y = tf.nn.bias_add(compiled_groups(net.input(None, 6, 6, None), net.weights(3, 3, 2, 6)), net.weights(6))
    declines(net, "inline_grouped_convolutions", y=y)


def test_groups_stay_compiled_before_a_batch_norm_that_cannot_be_folded(net):
    x, weights = net.input(None, 6, 6, 4), net.weights(3, 3, 2, 4)
    y, z = (net.batch_norm(compiled_groups(each, weights)) for each in (x, -x))
    declines(net, "inline_grouped_convolutions", y=y, z=z)


def test_a_grouped_convolution_gets_no_bias_that_would_be_fused(net):
    y = net.conv(net.input(None, 6, 6, 4), net.weights(3, 3, 2, 4)) * net.scale(4) + net.weights(4)
    rewrites(net, "fold_into_layer_before", "Conv2D Add Relu", y=tf.nn.relu(y))


def test_a_grouped_convolution_loses_a_bias_that_would_be_fused(net):
    x, w, b = net.input(2, 6, 6, 4), net.weights(3, 3, 2, 4), net.weights(4)
    result = net.apply("optimize_for_inference", y=tf.nn.relu(tf.nn.bias_add(net.conv(x, w), b)))
    assert "keep_bias_apart_from_groups" in result.rules()
    assert result.lacks("BiasAdd")
    np.testing.assert_allclose(
        result.run()[0], net.apply("remove_device", z=tf.nn.relu(net.conv(x, w) + b)).run()[0], atol=1e-5
    )


@pytest.mark.parametrize(
    ("size", "sides", "stride", "mode"),
    [(None, (1, 1), 1, b"SAME"), (6, (0, 1), 2, b"SAME"), (7, (0, 1), 2, b"EXPLICIT"), (None, (0, 1), 2, b"EXPLICIT")],
)
def test_zero_padding_moves_into_the_convolution(net, size, sides, stride, mode):
    y = net.conv(padded(net.input(None, size, size, 2), *sides), padding="VALID", strides=[1, stride, stride, 1])
    assert convolution(rewrites(net, "pad_inside_convolution", "Conv2D", y=y)).attr["padding"].s == mode


def test_a_graph_from_before_explicit_padding_keeps_its_pad(net):
    def old(graph):
        graph.versions.producer = 27

    y = net.conv(padded(net.input(None, 6, 6, 2), 2, 0), padding="VALID")
    assert net.transform("optimize_for_inference", y=y, edit=old).declined_because("neither VALID nor SAME")


def test_even_padding_is_explicit_only_for_tensorflow(net):
    y = net.conv(padded(net.input(None, 6, 6, 2), 1, 1), padding="VALID", strides=[1, 2, 2, 1])
    declines(net, "pad_inside_convolution", y=y)
    rewrites(net, "pad_evenly_inside_convolution", "Conv2D", "tensorflow", z=y)


@pytest.mark.parametrize("size", [1, 3])
def test_explicit_padding_holds_when_tensorflow_fuses_the_bias(net, size):
    y = net.conv(padded(net.input(None, 6, 6, 2), 4, 1), net.weights(size, size, 2, 4), padding="VALID")
    rewrites(net, "pad_inside_convolution", "Conv2D BiasAdd Relu", y=tf.nn.relu(tf.nn.bias_add(y, net.weights(4))))


@pytest.mark.parametrize("wrong", [-1, 2**32 + 1])
def test_padding_that_cannot_run_is_left_alone(net, wrong):
    def spoil(graph):
        (node,) = (node for node in graph.node if node.name == "sizes")
        node.attr["value"].tensor.CopyFrom(tf.make_tensor_proto([[0, 0], [wrong, 0], [0, 0], [0, 0]], tf.int64))

    x = tf.pad(net.image(), tf.constant([[0, 0], [1, 0], [0, 0], [0, 0]], tf.int64, name="sizes"))
    assert "Pad" in net.apply("optimize_for_inference", y=net.conv(x), edit=spoil).ops()


def test_padded_channels_stay(net):
    declines(net, "pad_inside_convolution", y=net.conv(tf.pad(net.image(), [[0, 0], [1, 1], [1, 1], [1, 0]])))


def test_a_causal_dilated_stack_stays_in_two_dimensions(net):
    x = net.input(None, 16, 4)
    for rate in 1, 2, 4:
        y = tf.nn.convolution(padded(x, 2 * rate, 0), net.weights(3, 4, 4), dilations=rate)
        x = x + tf.nn.relu(y + net.weights(4))
    rewrites(net, "dilate_1d_convolution", "ExpandDims Reshape" + " Conv2D BiasAdd Relu AddV2" * 3, y=x)


def test_two_dimensions_are_dilated_for_tensorflow(net):
    y = tf.nn.atrous_conv2d(net.input(None, 7, 7, 3), net.weights(3, 3, 3, 4), 2, "SAME")
    rewrites(net, "dilate_2d_convolution", "Conv2D", "tensorflow", y=y)


def test_two_dimensions_keep_the_form_that_opencv_reads(net):
    y = tf.nn.atrous_conv2d(net.input(None, 7, 7, 3), net.weights(3, 3, 3, 4), 2, "SAME")
    declines(net, "dilate_2d_convolution", y=y)


def test_the_bias_of_a_dilated_convolution_stays_outside_its_blocks(net):
    y = net.batch_norm(net.atrous(net.image()))
    result = rewrites(net, "fold_into_layer_before", "SpaceToBatchND Conv2D BatchToSpaceND BiasAdd", y=y)
    assert result.wiring()["y"][0] == "BiasAdd"


@pytest.mark.parametrize(("size", "stride", "left"), [(1, 1, 1), (2, 1, 3), (2, 2, 2)])
def test_taps_that_only_meet_padding_go(net, size, stride, left):
    y = net.conv(net.input(None, size, size, 2), net.weights(5, 5, 2, 4), strides=[1, stride, stride, 1])
    result = rewrites(net, "trim_filters", "Conv2D", y=y)
    assert result.value(convolution(result).input[1]).shape == (left, left, 2, 4)


def test_taps_stay_where_the_image_may_be_larger(net):
    declines(net, "trim_filters", y=net.conv(net.input(None, None, None, 2), net.weights(15, 15, 2, 4)))


def test_repeated_rows_and_columns_are_one_resize(net):
    y = tf.repeat(tf.repeat(net.input(None, 4, 5, 2), 2, 1), 3, 2)
    rewrites(net, "resize_instead_of_tile", "ResizeNearestNeighbor", y=y)


def test_a_factor_that_floats_get_wrong_is_no_resize(net):
    declines(net, "resize_instead_of_tile", y=tf.repeat(net.input(None, 4, 5, 2), 41, 1))


def enlarged(net, x, kernel):
    y = tf.nn.conv2d_transpose(x, net.weights(kernel, kernel, 3, 2), [tf.shape(x)[0], 8, 8, 3], 2)
    return tf.nn.relu(tf.nn.bias_add(y, net.weights(3)))


def test_a_transposed_convolution_without_overlap_is_a_shuffle(net):
    y = enlarged(net, tf.tanh(net.conv(net.input(None, 4, 4, 2), channels=2)), 2)
    result = rewrites(net, "shuffle_instead_of_transposing", "Conv2D Tanh Conv2D BiasAdd Relu DepthToSpace", y=y)
    assert result.rules()["finish_layer_before_shuffling"] == 2


def test_a_model_that_can_take_an_empty_batch_gets_no_first_convolution(net):
    y = enlarged(net, net.input(None, 4, 4, 2), 2)
    declines(net, "shuffle_instead_of_transposing", "the batch may be empty", y=y)


def test_overlapping_windows_are_no_shuffle(net):
    declines(net, "shuffle_instead_of_transposing", y=enlarged(net, net.conv(net.input(None, 4, 4, 2), channels=2), 3))


def test_a_constant_shape_is_shuffled_only_for_tensorflow(net):
    y = enlarged(net, net.input(1, 4, 4, 2), 2)
    declines(net, "shuffle_instead_of_transposing", y=y)
    rewrites(net, "shuffle_with_any_shape", "Conv2D BiasAdd Relu DepthToSpace", "tensorflow", z=y)


def test_a_grouped_convolution_that_keras_compiles_is_inlined_and_made_depthwise(net):
    w = net.random(3, 3, 1, 4)
    convolve = tf.function(lambda x: tf.nn.conv2d(x, w, 1, "SAME"), jit_compile=True, autograph=False)
    y = tf.nn.bias_add(convolve(net.input(None, 6, 6, 4)), net.weights(4))
    rewrites(net, "make_depthwise", "DepthwiseConv2dNative BiasAdd", y=y)
