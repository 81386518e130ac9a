import numpy as np
import pytest
import tensorflow as tf

import graph_transforms
from support.net import CPU


def test_the_summary_is_typed_data(net):
    with tf.device(CPU):
        x = net.input(None, 4)
    tf.raw_ops.VariableV2(shape=[2, 3], dtype=tf.float32, name="v")
    with tf.control_dependencies([tf.constant(np.float64([1, 0, 2, 3]))]):
        tf.add(x, tf.constant(0.0, shape=[4]), name="y")
    summary = graph_transforms.summarize(net.save())
    assert [(each.name, each.dtype, len(each.shape), each.shape[1]) for each in summary.inputs] == [
        ("x", "float", 2, 4)
    ]
    assert [(each.name, list(each.shape)) for each in summary.variables] == [("v", [2, 3])]
    assert [(each.name, each.op) for each in summary.outputs] == [("v", "VariableV2"), ("y", "AddV2")]
    assert (summary.const_parameters, summary.variable_parameters, summary.control_edges) == (8, 6, 1)
    assert summary.devices == {CPU: 1}
    assert summary.ops == {"Placeholder": 1, "VariableV2": 1, "Const": 2, "AddV2": 1}
    assert summary.weight_bytes == {"float": 16 + 24, "double": 32}  # Variables are weights too.
    assert summary.zero_share == 5 / 8


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(RuntimeError, match="absent"):
        graph_transforms.summarize(tmp_path / "absent.pb")
