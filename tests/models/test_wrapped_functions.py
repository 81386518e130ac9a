"""Functions that cannot simply be inlined."""

import numpy as np
import pytest
import tensorflow as tf

from graph_transforms import transform_file
from models import saving
from support import graphs

X = np.float32([[1, -2, 3], [0.5, 4, -6]])
SPEC = tf.TensorSpec(X.shape, name="x")


def assert_served_alike(path, **options):
    """Returns the ops of the SavedModel that is written."""
    report = transform_file(path, path.parent / "out", output_format="saved_model", **options)
    graphs.assert_close(*(saving.served_by_v2(each, {"x": X}).values() for each in (path, path.parent / "out")))
    return report.after.ops


def grouped(x, filters):
    return tf.nn.conv2d(x[None, None], filters, 1, "VALID")


@pytest.mark.parametrize(
    ("function", "inlined"),
    [
        (lambda x: tf.nn.softmax(x @ tf.ones([3, 2]) + 1.0), True),
        (lambda x: tf.nn.bias_add(grouped(x, tf.ones([1, 2, 3, 3])), X[0]), True),
        (lambda x: x + tf.random.stateless_normal([2, 3], [1, 2]), False),
        (lambda x: tf.gather(X[0], tf.cast(tf.abs(x), tf.int32)), False),
        (lambda x: tf.nn.bias_add(grouped(x, tf.ones([1, 2, 1, 3])), X[0]), False),
    ],
    ids=["dense", "convolution", "noise", "gather_past_the_end", "grouped_with_a_bias"],
)
def test_a_compiled_function_is_inlined_only_if_it_runs_alike_without_xla(tmp_path, function, inlined):
    compiled = tf.function(function, jit_compile=True, autograph=False)
    ops = assert_served_alike(saving.v2_saved_model(tmp_path, lambda x: {"y": compiled(x)}, SPEC))
    assert ops.keys().isdisjoint(saving.CALLS) == inlined


def test_freezing_keeps_a_grouped_convolution_compiled_and_so_apart_from_its_bias(tmp_path):
    w = tf.Variable(tf.ones([1, 2, 1, 3]))
    compiled = tf.function(lambda x: grouped(x, w), jit_compile=True, autograph=False)
    path = saving.v2_saved_model(tmp_path, lambda x: {"y": tf.nn.bias_add(compiled(x), X[0])}, SPEC, w=w)
    assert "Conv2D" not in assert_served_alike(path, transforms="inline_partitionedcall fold_constants")


def test_two_calls_of_a_seeded_function_still_share_its_sequence(tmp_path):
    a, b = tf.Variable(1.0), tf.Variable(2.0)
    noisy = tf.function(lambda x: x + tf.random.normal([3], seed=7), experimental_attributes={"_noinline": True})
    path = saving.v2_saved_model(tmp_path, lambda x: {"y": noisy(noisy(x * a) * b)}, SPEC, a=a, b=b)
    assert assert_served_alike(path)["StatefulPartitionedCall"] == 2


def test_a_function_for_the_gpu_gives_way_to_its_plain_sibling(tmp_path):
    def implementation(device, function):
        marks = {"api_implements": "activation", "api_preferred_device": device}
        return tf.function(function, autograph=False, experimental_attributes=marks)

    def serve(x):
        implementation("CPU", lambda h: tf.tanh(h)).get_concrete_function(x).add_to_graph()
        return {"y": implementation("GPU", lambda h: 2 * tf.sigmoid(2 * h) - 1)(x)}

    assert "Tanh" in assert_served_alike(saving.v2_saved_model(tmp_path, serve, SPEC))


@pytest.mark.parametrize("transforms", ["fold_constants", "strip_unused_nodes"])
def test_a_custom_gradient_in_a_branch_leaves_a_model_that_loads(tmp_path, transforms):
    rounded = tf.custom_gradient(lambda h: (tf.round(h), lambda upstream: upstream))
    path = saving.v2_saved_model(tmp_path, lambda x: {"y": tf.cond(x[0, 0] > 0, lambda: rounded(x), lambda: x)}, SPEC)
    assert_served_alike(path, transforms=transforms)


def test_a_function_that_runs_only_under_xla_stays_a_call(tmp_path):
    kernel = tf.Variable(np.random.RandomState(0).randn(2, 2, 2, 2, 4).astype(np.float32))
    grouped = tf.function(lambda x: tf.nn.conv3d(x, kernel, [1] * 5, "VALID"), jit_compile=True, autograph=False)
    saving.v2_saved_model(tmp_path, lambda x: {"y": grouped(x)}, tf.TensorSpec([1, 3, 3, 3, 4]), w=kernel)
    report = transform_file(tmp_path / "saved", tmp_path / "out.pb", verify=True)
    assert (report.verification.status, report.after.ops["PartitionedCall"]) == ("passed", 1)


def test_a_variable_that_a_batching_op_captures_is_frozen(tmp_path):
    gain = tf.Variable(2.0)

    def batched(x):
        return {"y": tf.nondifferentiable_batch_function(1, 4, 10)(lambda rows: rows * gain)(x)}

    saving.v2_saved_model(tmp_path, batched, tf.TensorSpec([None]), gain=gain)
    report = transform_file(tmp_path / "saved", tmp_path / "out.pb", verify=True)
    assert report.verification.status == "passed"
    assert report.after.ops == {"BatchFunction": 1, "Const": 1, "Placeholder": 1}
