import numpy as np
import pytest
import tensorflow as tf

from models.saving import checkpoint, frozen, variable
from support.graphs import v1

DROP = "drop_training_updates"
pytestmark = pytest.mark.parametrize("resource", [False, True], ids=["reference", "resource"])


def after(update, function):
    with tf.control_dependencies([update]):
        return function()


def test_a_mask_that_is_written_back_is_applied_once(net, resource):
    w, x = variable(4, 4, resource=resource), net.input(2, 4)
    mask = v1.Variable(np.tri(4, dtype=np.float32), trainable=False, name="mask", use_resource=resource)
    saved = checkpoint(net, after(v1.assign(w, w * mask), lambda: x @ w.read_value()))
    assert any("strip_pruning_vars" in note for note in frozen(saved.path, outputs="y").report.notes)
    result = saved.freeze(DROP)
    assert [(layer.name, layer.zeros) for layer in result.report.masked] == [("w", 6)]
    assert "mask" not in result


def test_a_moving_average_is_no_longer_tracked(net, resource):
    average, x = variable(4, name="average", resource=resource), net.input(2, 4)
    mean = tf.reduce_mean(x, 0)
    saved = checkpoint(net, after(v1.assign_sub(average, (average - mean) * 0.1), lambda: x - mean))
    assert "average" not in saved.freeze(DROP)


def test_a_fake_quantization_range_keeps_its_stored_value(net, resource):
    top, x = (
        v1.Variable(0.5, trainable=False, name="top", use_resource=resource),
        net.input(8, value=np.linspace(0, 3, 8)),
    )
    y = tf.quantization.fake_quant_with_min_max_vars(x, 0.0, v1.assign(top, tf.reduce_max(x)))
    (found,) = frozen(checkpoint(net, y).path, outputs="y", transforms=DROP).run(feeds=net.feeds)
    assert found.max() == pytest.approx(0.5)


@pytest.mark.parametrize("update", ["add", "decay", "running_mean_that_is_read"])
def test_state_that_the_results_depend_on_stays(net, resource, update):
    state, x = variable(4, name="state", resource=resource), net.input(2, 4)
    updated = {
        "add": lambda: v1.assign_add(state, x[0]),
        "decay": lambda: v1.assign(state, state * tf.constant([0.5] * 4)),
        "running_mean_that_is_read": lambda: v1.assign_add(state, tf.reduce_mean(x, 0)),
    }[update]()
    result = frozen(checkpoint(net, x * updated).path, outputs="y", transforms=DROP, verify=True)
    assert result["state"].op in ("VariableV2", "VarHandleOp")
    assert result.report.verification.status == "passed"
