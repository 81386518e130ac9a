"""What must hold for each signature of a model that has several, as every Keras export does."""

import numpy as np
import pytest
import tensorflow as tf

from graph_transforms import transform_file
from models import saving
from support.graphs import v1

ROWS = tf.TensorSpec([None, 8], name="x")
MATRIX = np.random.RandomState(0).randn(8, 8).astype(np.float32)


def save(folder, **functions):
    signatures = {
        key: tf.function(f, autograph=False).get_concrete_function(*specs) for key, (f, *specs) in functions.items()
    }
    tf.saved_model.save(tf.Module(), str(folder / "model"), signatures)
    return folder / "model"


def test_one_function_under_two_keys_is_kept_once_and_frozen_in_both(tmp_path):
    def model(x, training):
        return {"y": tf.tanh(tf.cond(training, lambda: x * 2, lambda: x) @ MATRIX)}

    both = (model, ROWS, tf.TensorSpec([], tf.bool, "training"))
    transforms = "freeze_inputs(name=training, value=false) optimize_for_inference"
    source, out = save(tmp_path, serving_default=both, serve=both), tmp_path / "out"
    report = transform_file(source, out, transforms=transforms, output_format="saved_model", verify=True)
    assert (report.verification.status, report.after.ops["MatMul"], report.inputs) == ("passed", 1, ["x"])
    for key in ("serving_default", "serve"):
        saving.assert_serves(out, {"x": MATRIX}, {"y": np.tanh(MATRIX @ MATRIX)}, key)


def test_a_signature_that_cannot_be_verified_does_not_excuse_the_others(tmp_path):
    source = save(
        tmp_path,
        serving_default=(lambda x: {"y": x @ MATRIX}, ROWS),
        noisy=(lambda x: {"z": x + tf.random.normal([8])}, ROWS),
    )
    options = {"output_format": "saved_model"}
    verification = transform_file(source, tmp_path / "out", **options).verification
    assert (verification.status, list(verification.errors)) == ("not_verified", ["y"])
    with pytest.raises(RuntimeError, match="round_weights"):
        transform_file(source, tmp_path / "out", transforms="round_weights(num_steps=1)", **options)


def test_listing_an_output_keeps_the_keys_and_the_method(net):
    x = net.input(None, 2)
    sparse = v1.sparse_placeholder(tf.float32, [None, 2])
    y = tf.tanh(x) + tf.sparse.to_dense(sparse)
    signature = v1.saved_model.predict_signature_def({"my x": x, "s": sparse}, {"p:r": y, "other": -y})
    signature.method_name = "own/method"
    builder = v1.saved_model.Builder(str(net.folder / "model"))
    with v1.Session() as session:
        builder.add_meta_graph_and_variables(session, ["serve"], {"serving_default": signature})
    builder.save()

    transform_file(net.folder / "model", net.folder / "out", outputs="p_r", output_format="saved_model")
    kept = saving.meta_graph(net.folder / "out").signature_def["serving_default"]
    assert (sorted(kept.inputs), list(kept.outputs), kept.method_name) == (["my x", "s"], ["p:r"], "own/method")
