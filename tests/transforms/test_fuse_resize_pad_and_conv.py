import pytest
import tensorflow as tf

from support import graphs
from support.net import UNUSUAL_CONVS

FUSE = "fuse_resize_pad_and_conv"


@pytest.mark.parametrize(("mode", "align_corners"), [("REFLECT", False), ("SYMMETRIC", True)])
def test_the_three_ops_become_one(net, mode, align_corners):
    padded = net.mirror_pad(net.resize(net.image(), align_corners=align_corners), mode)
    result = net.transform(FUSE, net.conv(padded, strides=[1, 2, 2, 1], padding="VALID"))
    assert result.wiring()["conv"] == ("FusedResizeAndPadConv2D", "x", "size", "paddings", "w")
    result.assert_like_original()


def test_omitted_attributes_have_their_defaults(net):
    y = net.conv(net.mirror_pad(net.resize(net.image())))
    assert net.transform(FUSE, y, edit=graphs.without_defaults).lacks("ResizeBilinear", "MirrorPad")


@pytest.mark.parametrize("attrs", UNUSUAL_CONVS, ids=str)
def test_a_convolution_that_the_fused_op_cannot_express_is_declined(net, attrs):
    assert net.apply(FUSE, net.conv(net.mirror_pad(net.resize(net.image())), **attrs)).declined()


@pytest.mark.parametrize(
    ("image", "centers", "paddings"),
    [(tf.float32, True, tf.int32), (tf.uint8, False, tf.int32), (tf.float32, False, tf.int64)],
)
def test_a_resize_or_pad_that_it_cannot_express_is_declined(net, image, centers, paddings):
    resized = net.resize(
        net.image(dtype=image, value=net.random(1, 8, 8, 2, low=0, high=9)), half_pixel_centers=centers
    )
    assert net.transform(FUSE, net.conv(net.mirror_pad(resized, dtype=paddings))).declined()


@pytest.mark.parametrize("listed", ["resize", "pad:0"])
def test_a_listed_step_keeps_its_value(net, listed):
    assert net.transform(FUSE, net.conv(net.mirror_pad(net.resize(net.image()))), listed).declined()
