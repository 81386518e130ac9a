import pytest
import tensorflow as tf

from support import graphs
from support.net import UNUSUAL_CONVS

FUSE = "fuse_resize_and_conv"


@pytest.mark.parametrize("align_corners", [False, True])
def test_the_two_ops_become_one_with_zero_paddings(net, align_corners):
    result = net.transform(FUSE, net.conv(net.resize(net.image(), align_corners=align_corners)))
    assert result.wiring()["conv"] == ("FusedResizeAndPadConv2D", "x", "size", "conv_dummy_paddings", "w")
    assert result["conv"].attr["mode"].s == b"REFLECT"
    assert result.value("conv_dummy_paddings").tolist() == [[0, 0]] * 4
    result.assert_like_original()


def test_omitted_attributes_have_their_defaults(net):
    assert net.transform(FUSE, net.conv(net.resize(net.image())), edit=graphs.without_defaults).lacks("ResizeBilinear")


@pytest.mark.parametrize("attrs", UNUSUAL_CONVS, ids=str)
def test_a_convolution_that_the_fused_op_cannot_express_is_declined(net, attrs):
    assert net.apply(FUSE, net.conv(net.resize(net.image()), **attrs)).declined()


def test_half_pixel_centers_are_declined(net):
    assert net.transform(FUSE, net.conv(net.resize(net.image(), (16, 16), half_pixel_centers=True))).declined()


def test_a_resize_of_bytes_is_declined(net):
    image = net.image(dtype=tf.uint8, value=net.random(1, 8, 8, 2, low=0, high=255))
    assert net.transform(FUSE, net.conv(net.resize(image))).declined()


def test_a_listed_resize_keeps_its_value(net):
    assert net.transform(FUSE, net.conv(net.resize(net.image())), "resize:0").declined()
