import numpy as np
import pytest
import tensorflow as tf

from support.net import CPU


@pytest.mark.parametrize(("parameters", "steps", "size"), [("", 256, 200_003), ("num_steps=7", 7, 16)])
def test_values_move_to_the_middle_of_their_bucket(net, parameters, steps, size):
    result = net.transform(f"round_weights({parameters})", y=net.weights(size), tolerance=1.01 / steps)
    old, new = result.before().value("w"), result.value("w")
    assert len(np.unique(new)) <= steps
    assert old.min() < new.min() < new.max() < old.max()
    below_the_top = old < old.max() - 1e-6  # The original puts the largest value in a bucket of its own.
    np.testing.assert_allclose(new[below_the_top], result.original().value("w")[below_the_top], rtol=0, atol=2e-7)


def test_one_step_leaves_the_midpoint(net):
    result = net.apply("round_weights(num_steps=1)", y=tf.constant(np.arange(17, dtype=np.float32), name="w"))
    assert result.value("w").tolist() == [8.0] * 17


def test_the_levels_span_a_negative_range(net):
    w = tf.constant(np.linspace(-101.0, -100.0, 64, dtype=np.float32), name="w")
    result = net.transform("round_weights(num_steps=16)", y=net.input(64, value=[100.0] * 64) + w, tolerance=0.035)
    assert len(np.unique(result.value("w"))) == 16


@pytest.mark.parametrize(
    "values",
    [
        pytest.param(np.linspace(0, 1, 15, dtype=np.float32), id="small"),
        pytest.param(np.linspace(0, 1, 32), id="float64"),
        pytest.param(np.ones(32, np.float32), id="repeated"),
        pytest.param(np.float32([*range(31), np.inf]), id="infinity"),
        pytest.param(np.float32([*range(31), np.nan]), id="nan"),
    ],
)
def test_other_tensors_are_left_alone(net, values):
    assert net.transform("round_weights", y=tf.constant(values)).unchanged()


def test_the_device_and_control_inputs_stay(net):
    with tf.device(CPU), net.guarded(net.input(3)):
        w = net.weights(32)
    rounded = net.transform("round_weights", y=w, tolerance=0.01)["w"]
    assert (rounded.device, rounded.input) == (CPU, ["^guard"])


@pytest.mark.parametrize("steps", [0, -4])
def test_a_count_below_one_is_refused(net, steps):
    assert "num_steps" in net.refusal(f"round_weights(num_steps={steps})", y=net.weights(32), error=ValueError)
