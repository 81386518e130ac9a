"""Where the quantizers go, what they compute, and what the rewrites report or refuse."""

import numpy as np
import pytest
import tensorflow as tf
from tensorflow.python.ops import control_flow_util

from graph_transforms import quantize
from support.graphs import v1
from support.quantize import IMAGES, batch_norm, conv, image, quantizers, run, weights


@pytest.fixture
def graph():
    with tf.Graph().as_default() as graph:
        yield graph


def layer(x, name, activation=tf.nn.relu, normalize=False):
    with v1.variable_scope(name):
        y = batch_norm(conv(x)) if normalize else tf.nn.bias_add(conv(x), weights("bias", [3]))
        return activation(y) if activation else y


def activations():
    return {name: source for name, source in quantizers().items() if "weights_quant" not in name}


def projection(x):
    with v1.variable_scope("unit"):
        return tf.nn.relu(layer(x, "shortcut", None, True) + layer(x, "main", None, True))


def linear_bottleneck(x):
    with v1.variable_scope("unit"):
        return tf.identity(layer(x, "project", tf.identity, True) + x)


def separable(x):
    with v1.variable_scope("s"):
        filters = weights("depthwise", [3, 3, 3, 2]), weights("pointwise", [1, 1, 6, 3])
        return tf.nn.relu(batch_norm(tf.nn.separable_conv2d(x, *filters, [1] * 4, "SAME")))


def unscoped(x):
    for name in "ab":
        x = tf.nn.relu(tf.nn.conv2d(x, weights(name, [1, 1, 3, 3]), 1, "SAME"))
    return x


@pytest.mark.parametrize("delay", [0, 5])
@pytest.mark.parametrize(
    ("model", "expected"),
    [
        (
            projection,
            {
                "unit/act_quant": "unit/Relu",
                "unit/shortcut/conv_quant": "unit/shortcut/add_fold",
                "unit/main/act_quant": "unit/main/add_fold",
            },
        ),
        (
            linear_bottleneck,
            {"unit/project/act_quant": "unit/project/Identity", "unit/post_activation_bypass_quant": "unit/add"},
        ),
        (separable, {"s/act_quant": "s/Relu", "s/separable_conv2d/act_quant": "s/separable_conv2d/depthwise"}),
        (unscoped, {"act_quant": "Relu", "act_quant_1": "Relu_1"}),
        (
            lambda x: tf.nn.max_pool2d(layer(x, "a"), 2, 2, "SAME") * 2 + 1,
            {"a/act_quant": "a/Relu", "mul/activation_Mul_quant": "mul", "add/activation_AddV2_quant": "add"},
        ),
        (lambda x: tf.nn.relu6(layer(x * 2, "a") * 2), {"a/act_quant": "a/Relu"}),
        (lambda x: tf.quantization.fake_quant_with_min_max_args(layer(x, "a")), {}),
    ],
)
def test_activations_are_quantized_where_the_original_did(graph, model, expected, delay, caplog):
    tf.nn.softmax(model(image()))
    quantize.create_training_graph(quant_delay=delay)
    assert activations() == expected
    assert "stay in float" not in caplog.text


LOSSES = {
    "labels": lambda logits, labels: -tf.reduce_sum(labels * logits),
    "sigmoid": lambda logits, labels: tf.nn.sigmoid_cross_entropy_with_logits(labels, logits),
    "penalty": lambda logits, labels: tf.identity(0.1 * tf.reduce_mean(logits * logits), name="loss"),
    "squares": lambda logits, labels: v1.losses.mean_squared_error(labels, logits),
    "softmax": lambda logits, labels: v1.losses.softmax_cross_entropy(labels, logits),
}


@pytest.mark.parametrize("loss", LOSSES)
def test_the_last_product_of_the_model_is_quantized_but_none_in_the_loss(graph, loss):
    logits = tf.multiply(layer(image(), "a", None), 0.5, name="half")
    LOSSES[loss](tf.identity(logits) if loss == "penalty" else logits, v1.placeholder(tf.float32, logits.shape))
    quantize.create_training_graph()
    assert activations() == {"a/act_quant": "a/BiasAdd", "half/activation_Mul_quant": "half"}


def test_a_product_is_taken_for_weights_only_if_no_input_flows_into_it(graph, caplog):
    x = tf.reshape(image(), [-1, 3]) * weights("gain", [3])
    masked = tf.multiply(weights("mask", [3, 3]), weights("kernel", [3, 3]), name="masked")
    tf.nn.softmax(tf.nn.relu(tf.matmul(x, masked)))
    tf.nn.softmax(tf.nn.relu(tf.matmul(x, x, transpose_b=True, name="attention")))
    quantize.create_eval_graph()
    assert quantizers() == {"weights_quant": "masked", "act_quant": "Relu"}
    assert "attention: its weights are not a variable" in caplog.text


def partitioned(x, parts):
    filters = v1.get_variable("weights", [3, 3, 3, 3], partitioner=v1.fixed_size_partitioner(parts))
    return tf.nn.relu(tf.nn.conv2d(x, filters, 1, "SAME"))


def test_a_variable_of_two_parts_is_quantized(graph):
    partitioned(image(), 2)
    quantize.create_eval_graph()
    assert set(quantizers()) == {"weights_quant", "act_quant"}


def loop(x):
    filters = weights("weights", [1, 1, 3, 3])
    return tf.while_loop(lambda x: True, lambda x: [tf.nn.relu(tf.nn.conv2d(x, filters, 1, "SAME"))], [x])


def half_precision(x):
    return tf.nn.relu(tf.nn.conv2d(tf.cast(x, tf.half), v1.get_variable("w", [1, 1, 3, 3], tf.half), 1, "SAME"))


@pytest.mark.parametrize(
    ("model", "functional", "report"),
    [
        (lambda x: partitioned(x, 3), True, "Conv2D: its weights are not a variable of one or two parts"),
        (lambda x: tf.tanh(conv(x)), True, "Conv2D: it has no bias"),
        (lambda x: tf.nn.conv2d_transpose(x, weights("w", [1, 1, 3, 3]), [4, 6, 6, 3], 1), True, "conv2d_transpose: "),
        (half_precision, True, "Conv2D: it is not float32"),
        (loop, True, "while: its layers are inside a function, a loop or a branch"),
        (loop, False, "while/Conv2D: it is inside a loop or a branch"),
    ],
)
def test_what_stays_in_float_is_reported(graph, model, functional, report, caplog, monkeypatch):
    monkeypatch.setattr(control_flow_util, "ENABLE_CONTROL_FLOW_V2", functional)
    model(image())
    quantize.create_training_graph()
    assert not quantizers()
    assert report in caplog.text


def test_a_layer_after_a_loop_and_a_branch_is_quantized(graph, monkeypatch):
    monkeypatch.setattr(control_flow_util, "ENABLE_CONTROL_FLOW_V2", False)
    (x,) = tf.nest.flatten(loop(image()))
    layer(tf.cond(v1.placeholder(tf.bool, []), lambda: x, lambda: x / 2), "after")
    quantize.create_training_graph()
    assert set(quantizers()) == {"after/weights_quant", "after/act_quant"}


def test_a_last_quantizer_without_a_reader_is_reported(graph, caplog):
    layer(image(), "a")
    quantize.create_eval_graph()
    assert "Fetching 'a/Relu:0' gives float values" in caplog.text


def test_scope_limits_folding_and_quantizing(graph, caplog):
    tf.identity(layer(layer(image(), "a", normalize=True), "ab", normalize=True))
    quantize.experimental_create_eval_graph(scope="missing")
    assert "no op's name starts with 'missing/'" in caplog.text
    quantize.experimental_create_eval_graph(scope="a")
    assert set(quantizers()) == {"a/weights_quant", "a/act_quant"}
    assert "ab/mul_fold" not in {op.name for op in graph.get_operations()}
    quantize.experimental_create_eval_graph(scope="ab/")
    assert quantizers()["ab/weights_quant"] == "ab/mul_fold"


def test_symmetric_ranges_and_bit_widths(graph):
    output = tf.identity(layer(image(), "a") * 2)
    quantize.experimental_create_training_graph(weight_bits=3, activation_bits=4, symmetric=True)
    ops = [graph.get_operation_by_name(f"{name}/FakeQuantWithMinMaxVars") for name in quantizers()]
    assert [op.get_attr("num_bits") for op in ops] == [3, 4, 4]
    ranges, values = run([[list(op.inputs[1:]) for op in ops], output])
    assert [high / low for low, high in ranges] == pytest.approx([-1, -14 / 16, -14 / 16])
    assert len(np.unique(values)) <= 16


def test_a_delay_passes_values_unchanged_while_ranges_are_tracked(graph):
    output = tf.identity(layer(image(), "a"))
    expected = run(output)
    with v1.variable_scope("outer"), tf.control_dependencies([v1.placeholder(tf.bool)]):
        quantize.create_training_graph(quant_delay=3)
    with v1.Session() as session:
        session.run(v1.global_variables_initializer())
        for step in (1, 2, 3):
            assert np.allclose(session.run(output, {"image:0": IMAGES}), expected, atol=1e-5) == (step < 3)
            assert session.run(v1.global_variables("a/act_quant/max:0")) == pytest.approx([expected.max()], rel=1e-3)


@pytest.mark.parametrize("how", ["gradients", "named", "tape"])
def test_gradients_are_refused_without_an_optimizer(graph, how):
    kernel = weights("kernel", [3, 3])
    with tf.GradientTape() as tape:
        y = tf.matmul(v1.placeholder(tf.float32, [2, 3]), kernel)
    tape.gradient(y, kernel) if how == "tape" else tf.gradients(y, kernel, name=how)
    with pytest.raises(ValueError, match="Rewrite the graph first"):
        quantize.create_training_graph()


def test_a_forward_scope_named_like_a_gradient_is_rewritten(graph):
    layer(image(), "image_grad")
    quantize.create_training_graph()
    assert quantizers()


@pytest.mark.parametrize(
    "setting", [{"weight_bits": 1}, {"activation_bits": 17}, {"quant_delay": -1}, {"freeze_bn_delay": 0.5}]
)
def test_a_bad_setting_is_refused(graph, setting):
    with pytest.raises(ValueError, match=f"{next(iter(setting))} must be"):
        quantize.experimental_create_training_graph(**setting)


def test_a_graph_is_needed_but_need_not_be_the_default():
    with tf.Graph().as_default() as graph:
        layer(image(), "a")
    quantize.create_eval_graph(graph)
    assert len(graph.get_collection(v1.GraphKeys.GLOBAL_VARIABLES, "a/.*_quant/")) == 4
    with pytest.raises(TypeError, match="not a GraphDef"):
        quantize.create_eval_graph(graph.as_graph_def())
    with pytest.raises(RuntimeError, match="eager mode"):
        quantize.create_eval_graph()
    with pytest.raises(RuntimeError, match=r"tf\.function"):
        tf.function(quantize.create_eval_graph, autograph=False)()
