import pytest
import tensorflow as tf

from support import graphs
from support.net import UNUSUAL_CONVS

FUSE = "fuse_pad_and_conv"


@pytest.mark.parametrize(("mode", "padding"), [("REFLECT", "VALID"), ("SYMMETRIC", "SAME")])
def test_the_two_ops_become_one(net, mode, padding):
    result = net.transform(FUSE, net.conv(net.mirror_pad(net.image(), mode), padding=padding, strides=[1, 2, 2, 1]))
    assert result.wiring()["conv"] == ("FusedPadConv2D", "x", "paddings", "w")
    result.assert_like_original()


def test_omitted_attributes_have_their_defaults(net):
    assert net.transform(FUSE, net.conv(net.mirror_pad(net.image())), edit=graphs.without_defaults).lacks("MirrorPad")


@pytest.mark.parametrize("attrs", UNUSUAL_CONVS, ids=str)
def test_a_convolution_that_the_fused_op_cannot_express_is_declined(net, attrs):
    result = net.apply(FUSE, net.conv(net.mirror_pad(net.image()), **attrs))
    assert result.declined()


def test_int64_paddings_are_declined(net):
    assert net.transform(FUSE, net.conv(net.mirror_pad(net.image(), dtype=tf.int64))).declined()


def test_a_grouped_convolution_is_declined(net):
    assert net.apply(FUSE, net.conv(net.mirror_pad(net.image()), net.weights(3, 3, 1, 4))).declined()


def test_a_pad_that_is_listed_or_read_elsewhere_stays(net):
    padded = net.mirror_pad(net.image())
    y = net.conv(padded)
    assert net.transform(FUSE, y, "pad:0").declined()
    assert net.transform(FUSE, y, other=padded).declined()
