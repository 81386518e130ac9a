import numpy as np
import pytest
import tensorflow as tf

FLATTEN = "flatten_atrous_conv"
RESHUFFLES = ("SpaceToBatchND", "BatchToSpaceND")


@pytest.mark.parametrize("layer", ["conv", "depthwise"])
def test_the_filter_is_spread_out(net, layer):
    y = net.atrous(net.input(1, 8, 9, 2), rate=(2, 3), pad=[[2, 2], [3, 3]], layer=getattr(net, layer))
    result = net.transform(FLATTEN, y)
    assert sorted(result.names()) == ["atrous", "w", "x"]
    assert result["atrous"].attr["padding"].s == b"SAME"
    assert result.value("w").shape[:2] == (5, 7)
    np.testing.assert_array_equal(result.value("w")[::2, ::3], result.before().value("w"))
    result.assert_like_original()


@pytest.mark.parametrize("padding", ["SAME", "VALID"])
@pytest.mark.parametrize(("size", "taps", "rate"), [(8, 3, 2), (7, 3, 2), (10, 2, 3)])
def test_the_padding_follows_from_paddings_and_crops(net, padding, size, taps, rate):
    y = tf.nn.atrous_conv2d(net.input(1, size, size, 3), net.weights(taps, taps, 3, 4), rate, padding)
    assert net.transform(FLATTEN, y=y).lacks(*RESHUFFLES)


@pytest.mark.parametrize(("pad", "crop"), [(0, 0), (3, [1, 1])])
def test_paddings_and_crops_that_amount_to_valid_or_same_are_flattened(net, pad, crop):
    assert net.transform(FLATTEN, net.atrous(net.image(), pad=pad, crop=crop)).lacks(*RESHUFFLES)


@pytest.mark.parametrize(("pad", "crop"), [(1, 0), ([4, 0], 0), (2, 1), (0, [1, 0]), ([[2, 2], [0, 0]], 0)])
def test_any_other_padding_is_declined(net, pad, crop):
    assert net.transform(FLATTEN, net.atrous(net.image(), pad=pad, crop=crop)).declined()


@pytest.mark.parametrize("attrs", [{"strides": [1, 2, 2, 1]}, {"dilations": [1, 2, 2, 1]}, {"padding": "SAME"}])
def test_an_unusual_inner_convolution_is_declined(net, attrs):
    y = net.atrous(net.image(), layer=lambda x, kernel, **plain: net.conv(x, kernel, **plain | attrs))
    assert net.transform(FLATTEN, y).declined()


def test_a_filter_behind_an_identity_is_flattened(net):
    assert net.transform(FLATTEN, net.atrous(net.image(), tf.identity(net.weights(3, 3, 2, 3)))).lacks(*RESHUFFLES)


def test_a_fed_filter_is_left(net):
    assert net.transform(FLATTEN, net.atrous(net.image(), net.feed(net.weights(3, 3, 2, 3)))).unchanged()


def test_the_input_keeps_its_port(net):
    second = tf.unstack(net.input(2, 1, 8, 8, 2), name="pair")[1]
    assert net.transform(FLATTEN, net.atrous(second))["atrous"].input == ["pair:1", "w"]


def test_a_shared_filter_is_left_intact(net):
    x, kernel = net.image(), net.weights(3, 3, 2, 3)
    outputs = net.atrous(x, kernel), net.atrous(x, kernel), net.conv(x, kernel)
    assert net.transform(FLATTEN, *outputs).lacks(*RESHUFFLES)
