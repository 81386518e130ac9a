import pytest
import tensorflow as tf

from support.net import CPU


@pytest.mark.parametrize(
    ("parameters", "devices"),
    [
        ('device="/gpu:1"', ["/gpu:1", "/gpu:1"]),
        ('device="/gpu:1", if_default=true', ["/gpu:1", CPU]),
        ("device=unchecked, if_default=0", ["unchecked", "unchecked"]),
        ("", ["", ""]),
    ],
)
def test_the_device_is_set(net, parameters, devices):
    x = net.input(3)
    with tf.device(CPU):
        y = tf.exp(x)
    result = net.apply(f"set_device({parameters})", y)
    assert [node.device for node in result.graph.node] == devices
    assert result.graph.node == result.original().graph.node
