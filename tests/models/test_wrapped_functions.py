"""Functions that cannot simply be inlined."""

import numpy as np
import tensorflow as tf

from graph_transforms import transform_file
from models import saving


def test_a_function_that_runs_only_under_xla_stays_a_call(tmp_path):
    kernel = tf.Variable(np.random.RandomState(0).randn(2, 2, 2, 2, 4).astype(np.float32))
    grouped = tf.function(lambda x: tf.nn.conv3d(x, kernel, [1] * 5, "VALID"), jit_compile=True, autograph=False)
    saving.v2_saved_model(tmp_path, lambda x: {"y": grouped(x)}, tf.TensorSpec([1, 3, 3, 3, 4]), w=kernel)
    report = transform_file(tmp_path / "saved", tmp_path / "out.pb", verify=True)
    assert (report.verification.status, report.after.ops["StatefulPartitionedCall"]) == ("passed", 1)


def test_a_variable_that_a_batching_op_captures_is_frozen(tmp_path):
    gain = tf.Variable(2.0)

    def batched(x):
        return {"y": tf.nondifferentiable_batch_function(1, 4, 10)(lambda rows: rows * gain)(x)}

    saving.v2_saved_model(tmp_path, batched, tf.TensorSpec([None]), gain=gain)
    report = transform_file(tmp_path / "saved", tmp_path / "out.pb", verify=True)
    assert report.verification.status == "passed"
    assert report.after.ops == {"BatchFunction": 1, "Const": 1, "Placeholder": 1}
