"""The search for the layers that harm the outputs."""

import re

import numpy as np
import pytest
import tensorflow as tf

from support.calibration import error, quantized

WIDTH = 32


def deep_net(net, harmful, depth=40, gain=100):
    """Residual layers. A harmful one takes the difference of two large products, as nothing in the graph shows."""
    h = net.input(None, WIDTH)
    for i in range(depth):
        kernel = net.random(WIDTH, 2 * WIDTH) / 100
        if i in harmful:
            kernel += np.tile(net.random(WIDTH, WIDTH), 2) * gain / 100
        left, right = tf.split(tf.matmul(h, tf.constant(kernel, name=f"w{i}"), name=f"layer{i}"), 2, 1)
        h -= left - right
    return tf.identity(h, name="y")


def spared(result):
    return {each.node: each.reason for each in result.report.declined if "sake of the outputs" in each.reason}


@pytest.mark.parametrize("harmful", [{17}, {3, 30}], ids=str)
def test_harmful_weights_stay_in_float16_after_few_runs(net, harmful):
    result = quantized(net, "quantize_weights(max_error=0.01)", deep_net(net, harmful, gain=300), net.random(64, WIDTH))
    assert set(spared(result)) == {f"w{i}" for i in harmful}
    assert {result[f"w{i}"].op for i in harmful} == {"Cast"}
    assert error(result, net.random(16, WIDTH)) < 0.01
    summary, *layers = (note for note in result.report.notes if "bytes" in note)
    assert int(re.search(r"(\d+) runs", summary)[1]) <= 24
    assert f"'w{min(harmful)}' stays in float16, which costs 1792 bytes" in layers


@pytest.mark.parametrize("transform", ["quantize_weights", "quantize_nodes", "fake_quantize"])
def test_verification_gets_a_working_model_and_no_refusal(net, transform):
    y, samples = deep_net(net, {2}, depth=5, gain=1e5), net.random(64, WIDTH)
    assert error(quantized(net, transform, y, samples, verify=False), samples) > 0.1
    result = quantized(net, transform, y, samples, verify_tolerance=0.05)
    assert result.report.verification.status == "passed"
    assert spared(result).keys() & {"w2", "layer2"}
    assert not spared(result).keys() & {"w0", "layer0", "w4", "layer4"}


def test_made_up_inputs_will_do(net):
    result = quantized(net, "quantize_nodes", deep_net(net, {1}, depth=3, gain=1e4))
    assert set(spared(result)) == {"layer1"}
    assert (result["layer1"].op, result.ops()["QuantizedMatMul"]) == ("MatMul", 2)


def test_what_float16_cannot_hold_stays_in_float(net):
    result = net.transform("quantize_weights(max_error=0.01)", deep_net(net, {1}, depth=3, gain=1e5), tolerance=0.02)
    assert [result[f"w{i}"].op for i in range(3)] == ["Mul", "Const", "Mul"]


def test_an_earlier_step_leaves_room_for_a_later_limit(net):
    y, samples = deep_net(net, {1}, depth=3, gain=500), net.random(64, WIDTH)
    result = quantized(net, "quantize_weights quantize_nodes(max_error=0.01)", y, samples)
    assert result.report.verification.errors["y"] <= 0.01
    assert result.ops()["QuantizedMatMul"] == 2


def test_a_limit_that_is_already_spent_is_refused(net):
    with pytest.raises(RuntimeError, match="before any layer"):
        quantized(net, "round_weights(num_steps=4) quantize_nodes(max_error=0.0001)", deep_net(net, {}, depth=2))


def test_a_limit_that_nothing_fits_is_a_warning(net):
    result = quantized(net, "quantize_weights(max_error=0)", deep_net(net, {}, depth=2))
    assert result.unchanged()
    made_up, spared = result.report.warnings
    assert "measured on made-up inputs" in made_up
    assert "spared 2 of 2" in spared


def test_a_limit_above_the_default_tolerance_raises_it(net):
    result = quantized(net, "quantize_weights(max_error=50)", deep_net(net, {0}, depth=1, gain=1e4))
    assert result.report.verification.errors["y"] > 0.25
    assert not spared(result)


def test_a_limit_that_cannot_be_measured_is_refused(net):
    y = net.dense(tf.random.uniform([2, 64]), 32)
    assert "max_error cannot be measured" in net.refusal("quantize_weights(max_error=0.1)", y)


def test_single_values_are_measured_against_all_samples(net):
    result = quantized(net, "quantize_weights(max_error=0.02)", net.dense(net.input(1, 1024), 1), net.random(100, 1024))
    assert not spared(result)
