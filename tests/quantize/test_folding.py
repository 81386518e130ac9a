"""Folding batch norms. A delay that never ends keeps the quantizers off, so the results must stay those of float."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from tensorflow.python.ops import control_flow_util

from graph_transforms import quantize
from support.graphs import assert_close, v1
from support.quantize import IMAGES, batch_norm, conv, image, quantizers, run, weights

NEVER = 10**9


def dense(x, transpose=False):
    shape = [5, 108] if transpose else [108, 5]
    return tf.matmul(tf.reshape(x, [-1, 108]), weights("weights", shape), transpose_b=transpose)


def dense_as_image(x, norm):
    return tf.reshape(norm(tf.reshape(dense(x), [-1, 1, 1, 5])), [-1, 5])


LAYERS = {
    "no activation": lambda x, norm: norm(conv(x)),
    "tanh": lambda x, norm: tf.tanh(norm(conv(x))),
    "residual": lambda x, norm: norm(conv(x)) + x,
    "bias": lambda x, norm: norm(tf.nn.bias_add(conv(x), weights("bias", [3]))),
    "bias first": lambda x, norm: norm(weights("bias", [1, 1, 3]) + conv(x)),
    "identity": lambda x, norm: norm(tf.identity(conv(x))),
    "atrous": lambda x, norm: norm(tf.nn.atrous_conv2d(x, weights("weights", [3, 3, 3, 4]), 2, "SAME")),
    "depthwise": lambda x, norm: norm(tf.nn.depthwise_conv2d(x, weights("weights", [3, 3, 3, 2]), [1] * 4, "SAME")),
    "dense": dense_as_image,
    "transpose_b": lambda x, norm: norm(tf.reshape(dense(x, transpose=True), [-1, 1, 1, 5])),
    "tensordot": lambda x, norm: norm(tf.reshape(tf.reshape(x, [-1, 3]) @ weights("weights", [3, 4]), [-1, 6, 6, 4])),
}


@pytest.fixture(autouse=True)
def graph():
    with tf.Graph().as_default() as graph:
        yield graph


def results(output):
    """The output, and its gradients with respect to the trainable variables, from a copy of the graph."""
    meta = v1.train.export_meta_graph()
    with tf.Graph().as_default() as copy:
        v1.train.import_meta_graph(meta)
        output = copy.get_tensor_by_name(output.name)
        gradients = tf.gradients(tf.reduce_sum(tf.sin(output)), v1.trainable_variables())
        return [(values := run([output, *gradients]))[0], np.concatenate([each.ravel() for each in values[1:]])]


def check_folded(output, caplog):
    expected = results(output)
    quantize.create_training_graph(quant_delay=NEVER)
    assert_close(expected, results(output), tolerance=1e-3)
    assert "stay in float" not in caplog.text
    assert any(source.endswith("mul_fold") for source in quantizers().values())


@pytest.mark.parametrize("training", [False, True], ids=["moving", "batch"])
@pytest.mark.parametrize("fused", [False, True], ids=["unfused", "fused"])
@pytest.mark.parametrize("layer", LAYERS)
def test_folding_keeps_results_and_gradients(layer, fused, training, caplog):
    check_folded(tf.identity(LAYERS[layer](image(), lambda x: batch_norm(x, training, fused))), caplog)


@pytest.mark.parametrize("training", [False, True])
@pytest.mark.parametrize("options", [{}, {"center": False, "scale": False}], ids=["whole", "bare"])
def test_a_keras_batch_norm_is_folded(training, options, caplog):
    x = keras.layers.Conv2D(4, 3, kernel_initializer=keras.initializers.GlorotUniform(0))(image())
    check_folded(tf.identity(keras.layers.BatchNormalization(**options)(x, training=training)), caplog)


@pytest.mark.parametrize("layer", ["bias first", "dense"])
def test_folding_works_with_the_shapes_of_tensorflow_1(layer, caplog, request):
    v1.disable_v2_tensorshape()
    request.addfinalizer(v1.enable_v2_tensorshape)
    check_folded(tf.identity(LAYERS[layer](image(), lambda x: batch_norm(x, training=True, fused=False))), caplog)


def test_folding_keeps_dilations():
    x = tf.nn.conv2d(image(), weights("weights", [3, 3, 3, 4]), 1, "SAME", dilations=2)  # It has no gradient on a CPU.
    output = tf.identity(batch_norm(x))
    expected = run([output])
    quantize.experimental_create_eval_graph(quant_delay=NEVER)
    assert_close(expected, run([output]))
    assert quantizers()["weights_quant"] == "mul_fold"


def test_channels_first_scales_the_same_axis(graph):
    x = tf.nn.conv2d(tf.transpose(image(), [0, 3, 1, 2]), weights("weights", [3, 3, 3, 4]), 1, "SAME", "NCHW")
    tf.identity(v1.nn.fused_batch_norm(x, *(weights(name, [4]) for name in "gbmv"), 1, "NCHW", is_training=False)[0])
    quantize.create_eval_graph()
    assert graph.get_operation_by_name("add_fold").inputs[1].shape == [4, 1, 1]


def test_a_layer_with_another_reader_is_folded_and_also_kept():
    y = conv(image())
    tf.nn.softmax(tf.nn.relu(batch_norm(y)) + y)
    quantize.create_eval_graph()
    assert (quantizers()["weights_quant"], quantizers()["weights_quant_1"]) == ("mul_fold", "Conv2D/ReadVariableOp")


def test_ranges_saved_without_folding_over_a_bias_do_not_restore(tmp_path):
    tf.nn.softmax(LAYERS["bias"](image(), batch_norm))
    model = v1.global_variables()
    quantize.create_eval_graph()
    with v1.Session() as session:
        session.run(v1.global_variables_initializer())
        path = v1.train.Saver(model + v1.global_variables(".*_quant/")).save(session, str(tmp_path / "old"))
        with pytest.raises(tf.errors.NotFoundError, match="bias_folded"):
            v1.train.Saver().restore(session, path)


def shared_output(x):
    y = tf.nn.bias_add(conv(x), weights("bias", [3]))
    return batch_norm(y) * tf.sin(y)


@pytest.mark.parametrize(
    ("model", "reason"),
    [
        (shared_output, "'Sin' also reads the output of 'Conv2D'"),
        (lambda x: batch_norm(tf.reshape(conv(x), [-1, 6, 3, 6])), "it does not work on the output channels"),
        (lambda x: batch_norm(conv(x) + weights("bias", [6, 1])), "does not add one value to each channel"),
        (lambda x: batch_norm(tf.nn.relu(conv(x))), "does not follow a layer"),
    ],
)
def test_what_cannot_be_folded_is_reported(model, reason, caplog):
    output = tf.identity(model(image()))
    expected = run([output])
    quantize.create_training_graph(quant_delay=NEVER)
    assert_close(expected, run([output]))
    assert reason in caplog.text
    assert "mul_fold" not in quantizers().values()


@pytest.mark.parametrize("resource", [False, True], ids=["reference", "resource"])
@pytest.mark.parametrize("overwrite", [False, True], ids=["assign_sub", "assign"])
@pytest.mark.parametrize("fused", [False, True], ids=["unfused", "fused"])
def test_moving_statistics_are_read_before_their_update_and_then_frozen(graph, fused, overwrite, resource):
    x = image()
    with v1.variable_scope("layer", use_resource=resource):
        output = tf.identity(batch_norm(conv(x), True, fused, overwrite))
    with v1.variable_scope("layer", reuse=True), v1.name_scope(None), v1.name_scope("reference"):
        inference = batch_norm(conv(x))
    quantize.experimental_create_training_graph(quant_delay=NEVER, freeze_bn_delay=3, scope="layer")
    updates, value = v1.get_collection(v1.GraphKeys.UPDATE_OPS), {each.op.name: each for each in v1.global_variables()}

    with v1.Session() as session:
        session.run(v1.global_variables_initializer())
        for step in range(1, 5):
            before = session.run(value)
            folded, found, _ = session.run(["layer/mul_fold:0", output, updates], {x: IMAGES})
            scale = before["layer/gamma"] / np.sqrt(before["layer/variance"] + 1e-3)
            assert_close([before["layer/weights"] * scale], [folded])
            for name in ("layer/mean", "layer/variance"):
                assert np.array_equal(session.run(value[name]), before[name]) == (step >= 3)
        assert_close([session.run(inference, {x: IMAGES})], [found])


@pytest.mark.parametrize("layer", ["residual", "dense"])
def test_a_batch_norm_that_runs_its_own_updates_still_does_and_matches_its_eval_graph(layer):
    def forced(x):
        y = batch_norm(x, training=True)
        with tf.control_dependencies(v1.get_collection(v1.GraphKeys.UPDATE_OPS)):
            return tf.identity(y)

    with tf.Graph().as_default():
        tf.identity(tf.nn.relu(LAYERS[layer](image(), batch_norm)))
        quantize.create_eval_graph()
        expected = quantizers()
    output = tf.identity(tf.nn.relu(LAYERS[layer](image(), forced)))
    quantize.create_training_graph()
    assert quantizers() == expected

    (mean,) = v1.global_variables("mean:0")
    with v1.Session() as session:
        session.run(v1.global_variables_initializer())
        before = session.run(mean)
        session.run(output, {"image:0": IMAGES})
        assert not np.array_equal(session.run(mean), before)


@pytest.mark.parametrize("branches", ["v1", "v2"])
@pytest.mark.parametrize("fused", [False, True], ids=["unfused", "fused"])
def test_a_mode_that_is_fed_is_refused_unless_the_layer_also_has_a_fixed_one(graph, fused, branches, monkeypatch):
    monkeypatch.setattr(control_flow_util, "ENABLE_CONTROL_FLOW_V2", branches == "v2")
    root = v1.get_variable_scope()
    x, is_training = conv(image()), v1.placeholder(tf.bool, [])
    gamma, beta, *moving = (tf.identity(weights(name, [3])) for name in "gbmv")
    if fused:
        tf.cond(
            is_training,
            lambda: v1.nn.fused_batch_norm(x, gamma, beta)[0],
            lambda: v1.nn.fused_batch_norm(x, gamma, beta, *moving, is_training=False)[0],
        )
    else:
        batch = list(tf.nn.moments(x, [0, 1, 2]))
        tf.nn.batch_normalization(x, *tf.cond(is_training, lambda: batch, lambda: moving), beta, gamma, 1e-3)
    size = len(graph.get_operations())
    with pytest.raises(ValueError, match="Give is_training as a Python bool"):
        quantize.create_training_graph()
    assert len(graph.get_operations()) == size

    with v1.variable_scope("fixed"):
        with v1.variable_scope(root, reuse=True, auxiliary_name_scope=False):
            again = conv(image())
        batch_norm(again)
    quantize.create_training_graph()
    assert quantizers() == {"fixed/weights_quant": "fixed/mul_fold", "fixed/act_quant": "fixed/add_fold"}
