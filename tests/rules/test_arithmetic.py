import numpy as np
import pytest
import tensorflow as tf

from support.rules import declines, rewrites

raw = tf.raw_ops


def test_ones_that_do_not_broadcast_go(net):
    rewrites(net, "remove_idle_arithmetic", "Tanh", y=tf.tanh(net.input(None, 4) * np.ones((1, 4)) - np.zeros(4)))


def test_ones_that_may_broadcast_stay(net):
    declines(net, "remove_idle_arithmetic", y=net.input(None, 4, value=np.ones((1, 4))) * np.ones((3, 1, 4)))


def test_adding_zero_still_clears_the_sign_of_zero(net):
    declines(net, "remove_idle_arithmetic", y=tf.atan2(net.input(2, value=[-0.0, 1]) + 0.0, -1.0))


def test_a_cast_to_the_same_type_goes(net):
    rewrites(net, "remove_idle_casts", "Tanh", y=tf.tanh(raw.Cast(x=net.input(3), DstT=tf.float32)))


def test_a_met_shape_check_goes_and_another_stays(net):
    x = net.input(None, None)
    rewrites(net, "remove_met_shape_checks", "EnsureShape", y=tf.ensure_shape(tf.ensure_shape(x, [None, 6]), [None, 6]))


def test_a_chain_of_constants_becomes_one_scale_and_one_shift(net):
    x = (-net.input(None, 4) / 255.0 - net.scale(4)) / net.scale(1, 4) + 2.0
    result = rewrites(net, "merge_constant_factors", "Mul Sub", y=x)
    assert {"multiply_by_reciprocal", "merge_constant_terms"} <= set(result.rules())


@pytest.mark.parametrize("step", [tf.floor, lambda x: tf.cast(x + 1, tf.int32), lambda x: x >= 1])
def test_a_quotient_that_is_rounded_or_compared_stays_exact(net, step):
    declines(net, "multiply_by_reciprocal", "last bit", y=step(net.input(1, value=[41]) / 41.0))


def test_a_guard_against_zero_is_not_lost_in_a_sum(net):
    declines(net, "merge_constant_terms", y=net.input(1, value=[1]) - 1.0 + 1e-10)


@pytest.mark.parametrize("dtype", [np.float16, np.int32])
def test_narrow_and_integer_arithmetic_is_not_regrouped(net, dtype):
    declines(net, "merge_constant_factors", y=net.input(2, dtype=dtype, value=[0, 0]) * dtype(300) * dtype(300))


def test_constants_that_would_make_a_larger_one_stay_apart(net):
    declines(net, "merge_constant_factors", y=net.input(None, 8, 8) * net.scale(8) * net.scale(8, 1))


def test_a_listed_step_of_a_chain_keeps_its_value(net):
    middle = net.input(None, 4) * 2.0
    declines(net, "merge_constant_factors", y=middle * 3.0, z=middle)


def test_exact_gelu_is_written_with_erf(net):
    x = net.input(None, 8) * 3.0
    rewrites(net, "gelu_with_erf", "Mul Mul Mul Erf AddV2 Mul", y=0.5 * x * tf.math.erfc(-x * 0.5**0.5))


def test_another_use_of_erfc_keeps_its_tail(net):
    x = net.input(None, 8)
    declines(net, "gelu_with_erf", y=0.5 * x * tf.math.erfc(x * 7.0))


def prelu(x, slopes):
    return tf.nn.relu(x) + -tf.constant(slopes) * tf.nn.relu(-x)


def test_prelu_takes_two_ops_in_tensorflow(net):
    rewrites(net, "prelu_with_maximum", "Mul Maximum", "tensorflow", y=prelu(net.input(None, 2), [0.1, 0.9]))


def test_prelu_keeps_the_form_that_converters_fuse(net):
    declines(net, "prelu_with_maximum", y=prelu(net.input(None, 2), [0.1, 0.9]))


def test_a_steep_prelu_is_no_maximum(net):
    declines(net, "prelu_with_maximum", "slope", "tensorflow", y=prelu(net.input(None, 2), [0.1, 1.5]))


def test_a_leak_is_fused_only_below_one(net):
    x = net.input(None, 4)
    y, z = tf.maximum(0.2 * x, x), tf.maximum(x, x * 1.5)
    assert "select_steep_side" in rewrites(net, "fuse_leaky_relu", "LeakyRelu Mul Greater Select", y=y, z=z).rules()


def test_an_offset_for_each_position_bears_the_bias_that_folding_makes(net):
    y = net.conv(net.input(None, 4, 4, 2)) * net.scale(4) + net.weights(4) + net.weights(1, 4, 4, 1)
    rewrites(net, "keep_offset_apart_from_bias", "Conv2D BiasAdd AddV2", y=y)


def test_only_a_small_scalar_shift_before_softmax_goes(net):
    x = net.input(None, 4)
    y, z = tf.nn.softmax(x + 1e-9), tf.nn.softmax(x + net.weights(4))
    rewrites(net, "remove_shift_before_softmax", "Softmax AddV2 Softmax", y=y, z=z)


CENTERED = "Mean Sub Square Mean AddV2 Rsqrt Mul"


def layer_norm(net, x, axes=(-1,)):
    """With the variance as tf.nn.moments spells it up to 2.21."""
    depth, mean = x.shape[-1], tf.reduce_mean(x, axes, keepdims=True)
    variance = tf.reduce_mean(tf.math.squared_difference(x, tf.stop_gradient(mean)), axes, keepdims=True)
    return tf.nn.batch_normalization(x, mean, variance, net.weights(depth), net.scale(depth), 1e-3)


def test_the_moments_of_any_release_are_centred_once(net):
    x = net.input(None, 3, 8)
    y = tf.nn.batch_normalization(x, *tf.nn.moments(x, [-1], keepdims=True), net.weights(8), net.scale(8), 1e-3)
    assert "center_before_scaling" in net.transform("optimize_for_inference", y=y).rules()


def test_layer_norm_centres_once(net):
    result = rewrites(net, "center_before_scaling", f"{CENTERED} Mul AddV2", y=layer_norm(net, net.input(None, 3, 8)))
    assert {"scale_normalization_last", "reuse_centered_value"} <= set(result.rules())


def test_the_learned_part_of_layer_norm_goes_into_the_next_layer(net):
    y = net.dense(layer_norm(net, net.input(None, 8)))
    rewrites(net, "fold_into_layer_after", f"{CENTERED} MatMul BiasAdd", y=y)


def test_instance_norm_keeps_its_small_product(net):
    declines(net, "scale_normalization_last", y=layer_norm(net, net.input(None, 4, 4, 3), [1, 2]))


def fused_layer_norm(x, scale):
    rows = tf.size(x) // 8
    inner = tf.reshape(x, [1, rows, 8, 1])
    y = tf.compat.v1.nn.fused_batch_norm(inner, tf.fill([rows], scale), tf.fill([rows], 0.0), data_format="NCHW")[0]
    return tf.reshape(y, tf.shape(x))


def test_the_layer_norm_of_keras_2_becomes_arithmetic(net):
    rewrites(net, "expand_fused_layer_norm", CENTERED, y=fused_layer_norm(net.input(None, 3, 8), 1.0))


def test_a_batch_norm_with_a_scale_is_no_layer_norm(net):
    declines(net, "expand_fused_layer_norm", y=fused_layer_norm(net.input(None, 3, 8), 2.0))
