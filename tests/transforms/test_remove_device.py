import tensorflow as tf

from support.net import CPU


def test_every_device_is_emptied(net):
    with tf.device(CPU):
        y = net.dense(net.input(2, 3))
    result = net.transform("remove_device", y)
    assert {node.device for node in result.graph.node} == {""}
    assert result.graph.node == result.original().graph.node


def test_devices_in_function_bodies_are_emptied(net):
    def body(h):
        with tf.device(CPU):
            return tf.exp(h)

    result = net.transform("remove_device", y=net.call(body, net.input(3))[0])
    assert CPU.encode() in result.before().graph.library.SerializeToString()
    assert {node.device for node in result.graph.library.function[0].node_def} == {""}
