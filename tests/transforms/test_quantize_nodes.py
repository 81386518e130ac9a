import numpy as np
import pytest
import tensorflow as tf

from support import graphs
from support.graphs import EIGHT_BIT
from support.net import UNUSUAL_CONVS

QUANTIZE = "quantize_nodes"
STRIPPED = "quantize_nodes strip_unused_nodes"
RECIPE = f"add_default_attributes quantize_weights {STRIPPED}"
ops = tf.raw_ops
POOL = {"ksize": [1, 2, 2, 1], "strides": [1, 2, 2, 1], "padding": "VALID"}

# Each op of the original's table, applied to an image.
CONVERTED = {
    "Add": lambda net, x: ops.Add(x=x, y=net.weights(*x.shape), name="n"),
    "Mul": lambda net, x: ops.Mul(x=x, y=net.weights(2), name="n"),
    "MatMul": lambda net, x: tf.matmul(x[0, :, :, 0], net.weights(3, 8), transpose_b=True, name="n"),
    "BiasAdd": lambda net, x: ops.BiasAdd(value=x, bias=net.weights(2), name="n"),
    "Conv2D": lambda net, x: net.conv(x, strides=[1, 2, 2, 1], name="n"),
    "AvgPool": lambda net, x: ops.AvgPool(value=x, name="n", **POOL),
    "MaxPool": lambda net, x: ops.MaxPool(input=x, name="n", **POOL),
    "Relu": lambda net, x: ops.Relu(features=x, name="n"),
    "Relu6": lambda net, x: ops.Relu6(features=tf.exp(tf.exp(x)), name="n"),
    "Concat": lambda net, x: ops.Concat(concat_dim=3, values=[x, tf.exp(x)], name="n"),
    "Reshape": lambda net, x: ops.Reshape(tensor=x, shape=[-1, 4], name="n"),
    "ResizeBilinear": lambda net, x: ops.ResizeBilinear(images=x, size=[5, 5], align_corners=True, name="n"),
}


def quantize(net, transforms, *outputs, **options):
    return net.transform(transforms, *outputs, tolerance=EIGHT_BIT, **options)


def fake_quant(x, low=-4.0, high=4.0, **attrs):
    return ops.FakeQuantWithMinMaxVars(inputs=x, min=low, max=high, name="f", **attrs)


def assert_like_original(result):
    """Every node of the original is there; ours adds guards for empty and all-zero tensors."""
    original = result.original()
    assert {(n.name, n.op) for n in original.graph.node} <= {(n.name, n.op) for n in result.graph.node}
    graphs.assert_close(original.run(), result.run(), 1e-6)


@pytest.mark.parametrize("op", CONVERTED)
def test_each_op_of_the_table_is_converted(net, op):
    result = quantize(net, STRIPPED, CONVERTED[op](net, net.image()))
    assert (result["n/eightbit"].op, result["n"].op) == (f"Quantized{op}", "Dequantize")
    assert_like_original(result)


@pytest.mark.parametrize("op", CONVERTED)
def test_omitted_attributes_have_their_defaults(net, op):
    result = quantize(net, QUANTIZE, CONVERTED[op](net, net.image()), edit=graphs.without_defaults)
    assert result["n/eightbit"].op == f"Quantized{op}"


def test_todays_spellings_are_converted_too(net):
    x = net.image()
    result = quantize(net, QUANTIZE, tf.concat([ops.AddV2(x=x, y=net.weights(2)), x], 3), tf.concat([x, x], -2))
    assert result.lacks("AddV2")
    assert result.ops()["QuantizedConcat"] >= 1
    assert result["concat"].op == "Dequantize"


def test_adjacent_ops_stay_in_eight_bits(net):
    result = quantize(net, STRIPPED, tf.nn.relu(tf.nn.bias_add(net.conv(net.image()), net.weights(4)), name="y"))
    assert result.ops()["Dequantize"] == 1
    assert result.wiring()["y/eightbit"][1:] == tuple(f"BiasAdd/eightbit/requantize{p}" for p in ("", ":1", ":2"))
    assert_like_original(result)


def test_weights_that_are_already_quantized_are_read_as_they_are(net):
    y = net.dense(net.input(2, 64), 16)
    result = quantize(net, f"quantize_weights(per_channel=false) {STRIPPED}", y)
    assert result["dense/eightbit"].input[1] == "w_quantized_const"
    assert_like_original(result)


def test_ignored_ops_and_other_types_stay(net):
    outputs = tf.nn.relu(net.input(3)), net.depthwise(net.image()), net.dense(net.input(2, 3, dtype=tf.float64))
    assert net.transform(f"{QUANTIZE}(ignore_op=Add, ignore_op=Relu)", *outputs).unchanged()


def test_a_fallback_range_replaces_the_measured_one(net):
    result = quantize(
        net, f"{QUANTIZE}(fallback_min=-3, fallback_max=4) strip_unused_nodes", net.dense(net.input(2, 8))
    )
    assert result.lacks("RequantizationRange")
    assert [result.value(f"dense/eightbit/fallback_{end}") for end in ("min", "max")] == [-3, 4]
    assert_like_original(result)


def test_an_input_range_makes_only_float_placeholders_eight_bit(net):
    x, ids = net.input(4), net.input(2, name="ids", dtype=tf.int32, value=[3, 0])
    result = net.apply(f"{QUANTIZE}(input_min=0, input_max=25.5)", y=tf.gather(x, ids))
    assert [result[name].attr["dtype"].type for name in ("x", "ids")] == [tf.quint8, tf.int32]
    assert result.wiring()["x_eightbit/dequantize"] == ("Dequantize", "x", "x_eightbit/min", "x_eightbit/max")
    graphs.assert_close([np.float32([25.5, 1.0])], result.run(feeds={"x:0": np.uint8([10, 20, 30, 255])}))


def test_a_fake_quantization_becomes_a_real_one(net):
    result = quantize(net, STRIPPED, y=fake_quant(net.input(64), -1.0, 1.0))
    assert result["f_eightbit/quantize"].attr["T"].type == tf.qint32
    assert (result["f_eightbit/requantize"].op, result["f"].op) == ("Requantize", "Dequantize")
    assert_like_original(result)


@pytest.mark.parametrize(("between", "name"), [(lambda h: h, "f"), (tf.nn.relu, "f_hoisted")], ids=["direct", "relu"])
def test_a_trained_range_replaces_the_measured_one(net, between, name):
    result = quantize(net, STRIPPED, y=fake_quant(between(net.dense(net.input(4, 8))), -3.0, 3.0))
    assert result.lacks("RequantizationRange", "FakeQuantWithMinMaxVars")
    assert result[f"{name}_eightbit/requantize"].input[0] == "dense/eightbit"


@pytest.mark.parametrize("between", [tf.sigmoid, tf.negative, tf.exp])
def test_a_fake_quantization_does_not_pass_an_op_that_changes_values(net, between):
    x = net.input(64, value=net.random(64, low=-6.0, high=6.0))
    assert "f_hoisted" not in quantize(net, QUANTIZE, fake_quant(between(x), 0.0, 1.0))


def test_a_hoisted_fake_quantization_does_not_clip_for_other_readers(net):
    hidden = tf.nn.relu(net.input(64))
    assert quantize(net, QUANTIZE, fake_quant(hidden, 0.0, 0.25), y=tf.tanh(hidden)).lacks("FakeQuantWithMinMaxVars")


def test_a_fake_quantization_of_other_than_eight_bits_stays(net):
    assert net.transform(QUANTIZE, fake_quant(net.input(64), num_bits=4)).unchanged()


@pytest.mark.parametrize(("dtype", "mode"), [(tf.qint8, "MIN_FIRST"), (tf.quint8, "SCALED"), (tf.qint32, "MIN_FIRST")])
def test_only_an_exact_inverse_is_cancelled(net, dtype, mode):
    codes, low, high = ops.QuantizeV2(input=net.input(64), min_range=-1.0, max_range=1.0, T=dtype, mode=mode)
    restored = ops.Dequantize(input=codes, min_range=low, max_range=high, mode=mode, name="restored")
    assert quantize(net, QUANTIZE, tf.nn.relu(restored, name="y")).waits_for("y", "restored")


@pytest.mark.parametrize("attrs", [*UNUSUAL_CONVS, {"strides": [1, 1, 2, 1]}], ids=str)
def test_a_convolution_that_the_kernel_cannot_do_is_declined(net, attrs):
    assert net.apply(QUANTIZE, net.conv(net.image(), **attrs)).declined()


@pytest.mark.parametrize("transforms", [QUANTIZE, RECIPE])
@pytest.mark.parametrize(
    "build",
    [
        pytest.param(lambda net, x: net.conv(x, dilations=[1, 2, 2, 1]), id="dilated"),
        pytest.param(lambda net, x: net.conv(x, net.weights(3, 3, 1, 4)), id="grouped"),
        pytest.param(lambda net, x: ops.BiasAdd(value=x, bias=net.weights(8), data_format="NCHW"), id="nchw_bias"),
        pytest.param(lambda net, x: net.resize(x, half_pixel_centers=True), id="half_pixel"),
        pytest.param(lambda net, x: net.input(4, 6) * net.weights(4, 1), id="column"),
        pytest.param(lambda net, x: net.input(2, 3, 4) * net.input(2, 3, 1), id="gate"),
        pytest.param(
            lambda net, x: net.input(None, None) + net.input(None, None, value=net.random(6, 1)), id="unknown"
        ),
        pytest.param(lambda net, x: ops.Reshape(tensor=x, shape=tf.constant([-1], tf.int64)), id="int64_shape"),
        pytest.param(lambda net, x: tf.nn.max_pool2d(x, [1, 1, 1, 2], [1, 1, 1, 2], "VALID"), id="depth_pool"),
    ],
)
def test_what_a_kernel_cannot_do_keeps_its_meaning(net, build, transforms):
    result = quantize(net, transforms, y=build(net, net.image()))
    assert result.report.declined


@pytest.mark.parametrize("transforms", [QUANTIZE, RECIPE])
def test_a_control_input_is_not_an_operand(net, transforms):
    x = net.input(2, 8)
    with net.guarded(x):
        outputs = net.dense(x), tf.nn.relu(x, name="relu")
    result = quantize(net, transforms, *outputs)
    assert (result["dense/eightbit"].op, result["relu/eightbit"].op) == ("QuantizedMatMul", "QuantizedRelu")
    assert result.lacks("Relu")
    assert result.waits_for("relu", "guard")


@pytest.mark.parametrize("transforms", [QUANTIZE, RECIPE])
def test_one_tensor_may_be_both_operands(net, transforms):
    x = net.input(2, 8)
    assert quantize(net, transforms, x * x).lacks("Mul")


def test_ports_of_one_node_are_quantized_separately(net):
    result = quantize(net, RECIPE, y=tf.matmul(*tf.unstack(net.input(2, 4, 4), name="pair"), name="n"))
    assert result["n/eightbit"].op == "QuantizedMatMul"
    assert result["n/eightbit"].input[:2] == ["n_eightbit/pair/quantize", "n_eightbit/pair__port__1/quantize"]


@pytest.mark.parametrize("transforms", [RECIPE, f"{QUANTIZE}(fallback_min=-2, fallback_max=2)"])
def test_new_nodes_stay_in_their_loop(net, transforms):
    kernel = net.weights(8, 8, low=-0.5, high=0.5)
    y = net.loop(lambda h: tf.matmul(h, kernel), net.input(2, 8), times=2)
    assert quantize(net, transforms, y=y).lacks("MatMul")


def test_an_all_zero_operand_gives_no_nan(net):
    state = net.input(2, 4, name="state", value=np.zeros((2, 4)))
    result = quantize(net, RECIPE, y=net.dense(net.input(2, 8)) + state * net.weights(2, 4))
    assert result.lacks("MatMul", "Mul", "AddV2")


@pytest.mark.parametrize("batch", [0, 1], ids=["empty", "zeros"])
@pytest.mark.parametrize("op", CONVERTED)
def test_the_result_runs_on_empty_and_all_zero_tensors(net, op, batch):
    x = net.input(None, 8, 8, 2, value=np.zeros((batch, 8, 8, 2)))
    if op == "MatMul":
        y = net.dense(net.input(None, 8, value=np.zeros((batch, 8))), name="n")
    else:
        y = ops.Add(x=x, y=net.weights(2), name="n") if op == "Add" else CONVERTED[op](net, x)
    assert quantize(net, QUANTIZE, y)["n/eightbit"].op == f"Quantized{op}"


@pytest.mark.parametrize(
    ("parameters", "named"),
    [
        ("input_min=0", "input_max"),
        ("input_max=1", "input_min"),
        ("fallback_min=0", "fallback_max"),
        ("fallback_min=2, fallback_max=1", "fallback_min"),
    ],
)
def test_a_bad_range_is_refused(net, parameters, named):
    assert named in net.refusal(f"{QUANTIZE}({parameters})", net.dense(net.input(2, 8)), error=ValueError)


@pytest.mark.parametrize(
    "layer",
    [
        lambda net, x: net.conv(x, channels=2),
        lambda net, x: tf.nn.avg_pool2d(tf.nn.max_pool2d(x, 2, 2, "SAME"), 2, 1, "SAME"),
        lambda net, x: net.resize(x),
        lambda net, x: x * net.weights(2) + net.weights(2),
    ],
    ids=["conv", "pools", "resize", "broadcasts"],
)
@pytest.mark.parametrize("batch", [0, 3])
def test_kernels_that_refuse_empty_tensors_are_guarded(net, layer, batch):
    x = net.input(None, 4, 4, 2, value=net.random(batch, 4, 4, 2))
    result = net.transform("quantize_nodes", y=layer(net, x), tolerance=0.05)
    assert not set(result.ops()) & {"Conv2D", "AvgPool", "MaxPool", "ResizeBilinear", "Mul", "AddV2"}


def test_a_variance_keeps_its_small_values(net):
    variance = tf.reshape(np.logspace(-3, 2, 8, dtype=np.float32), [1, 8])
    result = net.transform("quantize_nodes", y=tf.tanh(net.input(2, 8)) / tf.math.rsqrt(variance + 1e-3))
    assert result.ops()["AddV2"] == 1


def test_frozen_weights_are_quantized_straight_from_their_constant(net):
    y = tf.matmul(net.input(2, 8), net.frozen(net.weights(8, 4)), name="dense")
    result = net.transform("quantize_nodes", y=y, tolerance=0.05)
    assert result["dense_eightbit/w/read/quantize"].input[0] == "w"


def made_by(producer):
    def edit(graph):
        graphs.without_defaults(graph)
        graph.versions.producer = producer

    return edit


@pytest.mark.parametrize("sizes", [(0, 3, 2), (3, 0, 2)])
def test_a_concat_that_may_skip_an_empty_operand_is_declined(net, sizes):
    parts = [net.input(None, 4, name=f"x{i}", value=net.random(size, 4) * 10**i) for i, size in enumerate(sizes)]
    assert net.transform(QUANTIZE, tf.concat(parts, 0)).declined()


@pytest.mark.parametrize("producer", [134, tf.version.GRAPH_DEF_VERSION])
@pytest.mark.parametrize(("activations", "weights"), [(1e-4, 1), (1, 1e-5), (1e-4, 1e-4)])
def test_a_narrow_range_gets_all_levels(net, producer, activations, weights):
    x = net.input(8, 16, value=net.random(8, 16) * activations)
    y = tf.nn.relu(x @ np.float32(net.random(16, 4) * weights)) / (activations * weights)
    result = quantize(net, QUANTIZE, y, edit=made_by(producer))
    assert result.lacks("MatMul", "Relu")
    assert any("ensure_minimum_range" in node.attr for node in result.graph.node) == (producer > 134)


@pytest.mark.parametrize(("producer", "left"), [(21, {"Add", "Mul"}), (22, {"Add"}), (24, set())])
def test_a_kernel_that_is_newer_than_the_graph_is_not_used(net, producer, left):
    x = net.input(8)
    outputs = ops.Add(x=x, y=x, name="Add"), ops.Mul(x=x, y=x, name="Mul")
    result = quantize(net, QUANTIZE, *outputs, edit=made_by(producer))
    assert {name for name in ("Add", "Mul") if result[name].op == name} == left


HIDDEN = np.triu(np.ones((8, 8), np.float32), 1)
MASKS = {
    "infinite": lambda net, scores: scores + np.where(HIDDEN, -np.inf, 0).astype(np.float32),
    "huge": lambda net, scores: scores + HIDDEN * -1e9,
    "computed": lambda net, scores: scores + net.input(8, 8, name="hidden", value=HIDDEN) * -1e4,
    "selected": lambda net, scores: tf.where(HIDDEN > 0, -np.inf, scores),
    "logarithm": lambda net, scores: scores + tf.math.log(net.input(8, 8, name="seen", value=1 - HIDDEN)),
    "fed": lambda net, scores: scores + net.input(8, 8, name="mask", value=np.where(HIDDEN, -np.inf, 0)),
}


@pytest.mark.parametrize("mask", MASKS)
def test_masked_scores_stay_in_float(net, mask):
    scores = MASKS[mask](net, net.dense(net.input(8, 16), 8, name="scores"))
    result = quantize(net, QUANTIZE, y=net.dense(tf.nn.softmax(tf.reshape(scores, [4, 2, 8]) * 0.5)[0], name="after"))
    assert (result["scores"].op, result["after"].op) == ("Dequantize", "Dequantize")


@pytest.mark.parametrize("transforms", [QUANTIZE, f"quantize_weights(minimum_size=16) {QUANTIZE}"])
@pytest.mark.parametrize("layer", ["dense", "transposed", "conv"])
def test_uneven_channels_keep_a_scale_each(net, transforms, layer):
    gains = np.logspace(-3, 1, 8, dtype=np.float32)
    if layer == "conv":
        y = net.conv(net.input(None, 4, 4, 2), net.random(3, 3, 2, 8) * gains)
    else:
        kernel, transposed = net.random(16, 8) * gains, layer == "transposed"
        y = tf.matmul(net.input(4, 16), kernel.T if transposed else kernel, transpose_b=transposed)
    assert quantize(net, transforms, y=y / gains).lacks("MatMul", "Conv2D", "QuantizedMul")
