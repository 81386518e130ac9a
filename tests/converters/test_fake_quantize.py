"""What the real converters make of the result of fake_quantize."""

import collections

import numpy as np
import pytest
import tensorflow as tf
from tensorflow.python.eager import context

import graph_transforms
from support import graphs
from support.calibration import quantized

SHAPE = (8, 8, 3)


def mobile_net(net):
    """A block with a depthwise convolution, a gate and a residual, whose channels differ in size as after folding."""

    def layer(h, apply, *shape, channels=8):
        kernel = net.random(*shape) * np.logspace(-1, 0, channels, dtype=np.float32).reshape(
            shape[-1 if shape[-1] > 1 else -2 :]
        )
        return tf.nn.bias_add(apply(h, tf.constant(kernel)), net.weights(channels) / 4)

    stem = tf.nn.relu6(layer(net.input(1, *SHAPE), net.conv, 3, 3, 3, 8))
    h = tf.nn.relu(layer(stem, net.depthwise, 3, 3, 8, 1))
    h *= tf.sigmoid(layer(tf.reduce_mean(h, [1, 2], keepdims=True), net.conv, 1, 1, 8, 8))
    h = tf.concat([stem + layer(h, net.conv, 1, 1, 8, 8), stem], 3)
    h = tf.reshape(tf.nn.avg_pool2d(tf.nn.max_pool2d(h, 2, 2, "VALID"), 2, 2, "VALID"), [-1, 64])
    h = tf.matmul(tf.nn.relu(layer(h, tf.matmul, 64, 8)), net.weights(5, 8) / 8, transpose_b=True)
    return tf.nn.softmax(h, name="y")


def fake_quantized(net, parameters):
    samples = net.random(200, *SHAPE)
    result = quantized(net, f"optimize_for_inference fake_quantize({parameters})", mobile_net(net), samples)
    unseen = net.random(32, 1, *SHAPE)
    return result, samples, unseen, np.concatenate([result.before().run(feeds={"x:0": x})[0] for x in unseen])


@context.eager_mode()  # In a graph, the converter is that of TensorFlow 1.
def to_lite(path, samples=None):
    served = path.with_suffix(".served")
    graph_transforms.transform_file(path, served, transforms="remove_device", outputs="y", output_format="saved_model")
    converter = tf.lite.TFLiteConverter.from_saved_model(str(served))
    converter.optimizations = [tf.lite.Optimize.DEFAULT]
    if samples is not None:
        converter.representative_dataset = lambda: ([x[None]] for x in samples)
    interpreter = tf.lite.Interpreter(model_content=converter.convert())
    interpreter.allocate_tensors()
    return interpreter


def run_lite(interpreter, x):
    interpreter.set_tensor(interpreter.get_input_details()[0]["index"], x)
    interpreter.invoke()
    return interpreter.get_tensor(interpreter.get_output_details()[0]["index"])[0]


@pytest.mark.parametrize(("per_channel", "slack"), [("true", 1.25), ("false", 4)])
def test_tensorflow_lite_computes_in_integers_throughout(net, per_channel, slack):
    _, samples, unseen, expected = fake_quantized(net, f"per_channel={per_channel}")
    ours, its_own = to_lite(net.folder / "quantized.pb"), to_lite(net.save(), samples)
    floats = [op["op_name"] for op in ours._get_ops_details() if np.float32 in op["result_types"]]
    assert [name for name in floats if name != "DELEGATE"] == ["DEQUANTIZE"]
    our_error, its_error = (np.std([run_lite(each, x) for x in unseen] - expected) for each in (ours, its_own))
    assert our_error < slack * its_error


def test_tf2onnx_writes_quantize_linear_pairs(net):
    tf2onnx, onnxruntime = pytest.importorskip("tf2onnx"), pytest.importorskip("onnxruntime")
    result, _, unseen, expected = fake_quantized(net, "per_channel=false")
    model, _ = tf2onnx.convert.from_graph_def(result.graph, input_names=["x:0"], output_names=["y:0"])
    ops = collections.Counter(node.op_type for node in model.graph.node)
    assert ops["QuantizeLinear"] > 0
    makers = {output: node.op_type for node in model.graph.node for output in node.output}
    layers = [node for node in model.graph.node if node.op_type in ("Conv", "Gemm", "MatMul")]
    assert [makers.get(layer.input[1]) for layer in layers] == ["DequantizeLinear"] * 6
    session = onnxruntime.InferenceSession(model.SerializeToString())
    found = np.concatenate([session.run(None, {"x:0": x})[0] for x in unseen])
    assert np.abs(found - expected).max() < 0.05


@pytest.mark.parametrize("per_channel", ["true", "false"])
@pytest.mark.parametrize("bias", [3.0, [3.0] * 8], ids=["scalar", "vector"])
@pytest.mark.parametrize("first", ["", "optimize_for_inference"])
def test_a_bias_that_is_the_same_for_all_channels_stays_so_in_tensorflow_lite(net, first, bias, per_channel):
    kernel = net.random(1, 1, 3, 8) * np.logspace(-1, 0, 8, dtype=np.float32)
    y = tf.identity(net.conv(net.input(1, *SHAPE), tf.constant(kernel)) + bias, name="y")
    result = quantized(net, f"{first} fake_quantize(per_channel={per_channel})", y, net.random(50, *SHAPE))
    found = run_lite(to_lite(net.folder / "quantized.pb"), net.feeds["x:0"])
    graphs.assert_close([result.before().run()[0][0]], [found], 0.03)


def test_a_gelu_stays_whole_so_that_tensorflow_lite_knows_it(net):
    y = tf.identity(net.dense(tf.nn.gelu(net.dense(net.input(1, 8), 16) + net.weights(16))), name="y")
    result = quantized(net, "optimize_for_inference fake_quantize", y, net.random(100, 8))
    interpreter = to_lite(net.folder / "quantized.pb")
    assert "GELU" in [op["op_name"] for op in interpreter._get_ops_details()]
    graphs.assert_close([result.before().run()[0][0]], [run_lite(interpreter, net.feeds["x:0"])], 0.1)
