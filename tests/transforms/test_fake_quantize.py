import numpy as np
import pytest
import tensorflow as tf

from support.calibration import error, quantized
from support.graphs import EIGHT_BIT
from support.net import LAYERS

FAKE = "FakeQuantWithMinMaxVars"


@pytest.mark.parametrize("per_channel", ["true", "false"])
@pytest.mark.parametrize("layer", sorted(LAYERS.keys() - {"conv_3d"}))
def test_each_layer_gets_rounded_operands_and_a_rounded_result(net, layer, per_channel):
    y = tf.identity(LAYERS[layer](net), "y")
    samples = net.random(64, *net.feeds["x:0"].shape)
    result = quantized(net, f"fake_quantize(per_channel={per_channel})", y, samples, verify=False)
    assert sum(result.ops()[op] for op in (FAKE, f"{FAKE}PerChannel", "QuantizeAndDequantizeV2")) == 3
    assert 0 < error(result, samples[0]) < EIGHT_BIT


def test_a_layer_with_its_bias_and_relu_is_rounded_once_under_its_name(net):
    hidden = tf.nn.relu6(tf.nn.bias_add(net.conv(net.input(None, 4, 4, 2)), net.weights(4)), name="hidden")
    y = net.dense(tf.reshape(tf.nn.max_pool2d(hidden, 2, 2, "VALID"), [-1, 16]), name="y")
    result = quantized(net, "fake_quantize", y, net.random(64, 4, 4, 2))
    assert {node.name for node in result.graph.node if node.op == FAKE} == {"x/fake_quant", "hidden", "y"}
    assert result.value("hidden/min") == 0


def test_masked_scores_are_declined(net):
    y = tf.nn.softmax(net.input(None, 8) + np.float32([0] * 6 + [-1e9] * 2))
    assert quantized(net, "fake_quantize", y, net.random(16, 8)).declined()


def test_a_loop_is_declined(net):
    kernel = net.weights(8, 8)
    assert quantized(
        net, "fake_quantize", net.loop(lambda h: h @ kernel, net.input(None, 8)), net.random(16, 8)
    ).declined()


def test_a_second_run_adds_nothing(net):
    y, samples = tf.nn.relu(net.dense(net.input(None, 8))), net.random(16, 8)
    once, twice = (quantized(net, "fake_quantize " * times, y, samples, verify=False) for times in (1, 2))
    assert once.graph == twice.graph


def test_weights_that_are_stored_in_eight_bits_are_refused(net):
    with pytest.raises(ValueError, match="quantized already"):
        quantized(net, "quantize_weights fake_quantize", net.dense(net.input(None, 64), 16), net.random(16, 64))
