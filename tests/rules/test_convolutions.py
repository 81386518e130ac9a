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
    y = enlarged(net, net.input(None, 4, 4, 2), 2)
    result = rewrites(net, "shuffle_instead_of_transposing", "Conv2D BiasAdd Relu DepthToSpace", y=y)
    assert result.rules()["finish_layer_before_shuffling"] == 2


def test_overlapping_windows_are_no_shuffle(net):
    declines(net, "shuffle_instead_of_transposing", y=enlarged(net, net.input(None, 4, 4, 2), 3))


def test_a_constant_shape_is_shuffled_only_for_tensorflow(net):
    y = enlarged(net, net.input(1, 4, 4, 2), 2)
    declines(net, "shuffle_with_constant_shape", y=y)
    rewrites(net, "shuffle_with_constant_shape", "Conv2D BiasAdd Relu DepthToSpace", "tensorflow", z=y)


def test_a_grouped_convolution_that_keras_compiles_is_inlined_and_made_depthwise(net):
    w = net.random(3, 3, 1, 4)
    convolve = tf.function(lambda x: tf.nn.conv2d(x, w, 1, "SAME"), jit_compile=True, autograph=False)
    y = tf.nn.bias_add(convolve(net.input(None, 6, 6, 4)), net.weights(4))
    rewrites(net, "make_depthwise", "DepthwiseConv2dNative BiasAdd", y=y)
