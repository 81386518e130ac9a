import pytest
import tensorflow as tf

from support.rules import declines, rewrites

RULE = "fold_into_layer_after"


def affine(net, x):
    return x * net.scale(x.shape[-1]) + net.weights(x.shape[-1])


def test_the_normalisation_of_an_input_goes_into_its_layer(net):
    rewrites(net, RULE, "MatMul BiasAdd", y=net.dense((net.input(None, 4) - net.weights(4)) / net.scale(4)))


def test_a_batch_norm_after_relu_passes_pooling_and_flattening(net):
    x = tf.nn.max_pool2d(net.batch_norm(tf.nn.relu(net.input(None, 4, 4, 2))), 2, 2, "SAME")
    rewrites(net, RULE, "Relu MaxPool Reshape MatMul BiasAdd", y=net.dense(tf.reshape(x, [-1, 8])))


def test_a_layer_that_pads_takes_the_scale_but_not_the_shift(net):
    rewrites(net, RULE, "AddV2 Conv2D", y=net.conv(affine(net, net.input(None, 4, 4, 2))))


def test_a_positive_scale_passes_relu_into_every_reader(net):
    x = tf.nn.relu(affine(net, net.input(None, 4, 4, 2)))
    rewrites(net, RULE, "AddV2 Relu Conv2D DepthwiseConv2dNative", y=net.conv(x), z=net.depthwise(x))


@pytest.mark.parametrize("step", [tf.nn.relu, lambda x: tf.nn.max_pool2d(x, 2, 2, "SAME")])
def test_a_negative_scale_does_not_pass_a_maximum(net, step):
    declines(net, RULE, y=net.conv(step(net.input(None, 4, 4, 2) * [1.5, -1.5])))


def test_a_scale_passes_into_its_part_of_a_concatenation(net):
    x = net.input(None, 4)
    rewrites(net, RULE, "Tanh ConcatV2 MatMul BiasAdd", y=net.dense(tf.concat([tf.tanh(x), affine(net, x)], 1)))


def test_the_factor_of_a_gate_goes_into_the_layer_that_it_guards(net):
    x = net.input(None, 4, 4, 2)
    gate = tf.nn.relu6(tf.reduce_mean(x, [1, 2], keepdims=True)) / 6.0
    rewrites(net, RULE, "Mean Relu6 Mul Conv2D", y=net.conv(x * gate))


def test_hard_swish_keeps_the_form_that_is_fused(net):
    x = net.input(None, 4)
    declines(net, RULE, y=net.dense(x * (tf.nn.relu6(x + 3.0) / 6.0)))


def test_a_value_that_others_read_is_not_changed(net):
    x = tf.nn.relu(net.input(None, 4) * net.scale(4))
    declines(net, RULE, y=net.dense(x), z=x)


def test_shared_weights_are_not_scaled(net):
    x, w = net.input(None, 4), net.weights(4, 4)
    declines(net, RULE, y=(x * net.scale(4)) @ w, z=tf.tanh(x) @ w)


def test_a_mean_far_from_zero_is_subtracted_first(net):
    x = net.input(None, 4, value=1e6 + net.random(2, 4))
    declines(net, RULE, "losing precision", y=net.dense(x - 1e6))


def test_a_mean_over_the_channels_stops_it(net):
    x = tf.reduce_mean(net.input(None, 4, 4) * net.scale(4), 2)
    declines(net, RULE, y=net.dense(x))
