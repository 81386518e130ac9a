import numpy as np
import pytest
import tensorflow as tf

import graph_transforms
from support import graphs
from support.graphs import EIGHT_BIT
from support.net import CPU, LAYERS

PARTS = ("w_quantized_const", "w_quantized_min", "w_quantized_max")
CHANNEL_AXES = {"conv": [3], "depthwise": [2, 3], "dense": [1], "dense_transposed": [0], "conv_transposed": [2]}


@pytest.mark.parametrize(
    "values",
    [
        pytest.param(lambda net: net.random(32, 32), id="mixed"),
        pytest.param(lambda net: net.random(1031, low=2.0, high=3.0), id="positive"),
        pytest.param(lambda net: net.random(1031, low=-3.0, high=-2.0), id="negative"),
        pytest.param(lambda net: net.random(1031) * np.float32(1e-20), id="tiny"),
        pytest.param(lambda net: np.tile(np.arange(-100, 155.5, 0.5, dtype=np.float32), 3), id="halves"),
        pytest.param(lambda net: net.random(1_000_003, low=-0.3, high=0.7), id="threaded"),
    ],
)
def test_one_range_is_the_encoding_of_the_original_bit_for_bit(net, values):
    y = tf.identity(tf.constant(values(net), name="w"), name="y")
    result = net.transform("quantize_weights(per_channel=false)", y, tolerance=0.005)
    assert result.wiring()["w"] == ("Dequantize", *PARTS)
    assert result["w"].attr["mode"].s == b"MIN_FIRST"
    original = result.original()
    for name in PARTS:
        np.testing.assert_array_equal(result.value(name), original.value(name), strict=True)
    np.testing.assert_array_equal(result.run(), original.run())


def test_only_large_float32_constants_are_quantized(net):
    outputs = {"a": net.weights(1023), "b": net.weights(1024, dtype=tf.float64), "c": tf.constant(np.arange(1024))}
    assert net.transform("quantize_weights", **outputs).unchanged()
    assert net.transform("quantize_weights(minimum_size=1023)", *outputs, tolerance=0.005).ops()["Dequantize"] == 1


def test_zeros_read_back_as_zeros(net):
    result = net.transform("quantize_weights", y=net.input(1024) + tf.constant(np.zeros(1024, np.float32), name="w"))
    assert (result.value("w_quantized_min"), result.value("w_quantized_max")) == (0, 1)


@pytest.mark.parametrize("parameters", ["", "per_channel=false", "per_channel=true"])
@pytest.mark.parametrize("special", [-np.inf, np.inf, np.nan])
def test_a_tensor_with_a_non_finite_value_is_declined(net, parameters, special):
    mask = np.triu(np.full((32, 32), special, np.float32), 1)
    assert net.transform(f"quantize_weights({parameters})", y=tf.nn.softmax(net.input(32, 32) + mask)).declined()


def test_weights_stay_in_their_loop(net):
    y = net.loop(lambda h: h + net.weights(1024), net.input(1024))
    assert net.transform("quantize_weights", y=y, tolerance=0.01).ops()["Dequantize"] == 1


def test_the_device_is_inherited(net):
    with tf.device(CPU):
        w = net.weights(1024)
    result = net.transform("quantize_weights", y=w, tolerance=0.005)
    assert {result[name].device for name in ("w", *PARTS)} == {CPU}


def test_a_generated_name_that_is_taken_is_made_unique(net):
    y = net.input(1024) * net.weights(1024) + tf.constant(0.5, name="w_quantized_min")
    result = net.transform("quantize_weights", y=y, tolerance=0.02)
    assert result.ops()["Dequantize"] == 1
    assert result.value("w_quantized_min") == 0.5


def test_uneven_channels_get_a_range_each_by_default(net):
    gains = np.logspace(-2, 1, 32, dtype=np.float32)  # What folding a batch norm can leave behind.
    y = tf.nn.relu(tf.matmul(net.input(2, 128), net.random(128, 32) * gains)) / gains
    assert net.transform("quantize_weights", y=y, tolerance=EIGHT_BIT).constant_bytes() <= 6000


@pytest.mark.parametrize(
    ("parameter", "narrowest", "one_range"),
    [("auto", 40, True), ("auto", 24, False), ("true", 255, False), ("false", 2, True)],
)
def test_auto_keeps_one_range_while_every_channel_has_32_levels(net, parameter, narrowest, one_range):
    values = np.linspace(-1, 1, 512, dtype=np.float32)[:, None] * np.float32([1, narrowest / 255])
    y = tf.matmul(net.input(1, 512), tf.constant(values, name="w"))
    result = net.transform(f"quantize_weights(per_channel={parameter})", y, tolerance=EIGHT_BIT)
    assert (result.graph == net.apply("quantize_weights(per_channel=false)", y).graph) == one_range


@pytest.mark.parametrize("layer", CHANNEL_AXES)
def test_ranges_follow_the_output_channels_of_the_layer(net, layer):
    y = LAYERS[layer](net)
    shape = y.graph.get_tensor_by_name("w:0").shape
    gains = np.float32([1, 1e-2, 0, 1e-4]).reshape([n if i in CHANNEL_AXES[layer] else 1 for i, n in enumerate(shape)])
    values = net.random(*shape) * gains

    def spread(graph):
        graphs.node(graph, "w").attr["value"].tensor.CopyFrom(tf.make_tensor_proto(values))

    result = net.transform("quantize_weights(per_channel=true, minimum_size=16)", y, edit=spread, tolerance=EIGHT_BIT)
    assert result["w"].op != "Const"
    assert (np.abs(result.run("w")[0] - values) <= gains * 2 / 255).all()


@pytest.mark.parametrize(("name", "dtype"), [("float16", tf.half), ("bfloat16", tf.bfloat16)])
def test_weights_can_be_stored_as_short_floats(net, name, dtype):
    values = np.append(net.random(2045), np.float32([0, 1e-6, 1 + 2**-11]))
    result = net.transform(f"quantize_weights(dtype={name})", y=tf.constant(values, name="w"), tolerance=0.005)
    assert result["w"].op == "Cast"
    np.testing.assert_array_equal(result.value(result["w"].input[0]), values.astype(dtype.as_numpy_dtype), strict=True)


@pytest.mark.parametrize(("name", "value"), [("float16", 7e4), ("float16", -7e4), ("bfloat16", 3.4e38)])
def test_a_tensor_that_would_overflow_is_declined(net, name, value):
    w = tf.constant(np.append(net.random(1024), np.float32(value)))
    assert net.transform(f"quantize_weights(dtype={name})", y=w).declined()


@pytest.mark.parametrize(
    ("parameter", "named"), [("minimum_sise=16", "minimum_sise"), ("per_channel=some", "some"), ("dtype=int4", "int4")]
)
def test_bad_parameters_are_refused(net, parameter, named):
    assert named in net.refusal(f"quantize_weights({parameter})", y=net.weights(32), error=ValueError)


@pytest.mark.parametrize("attribute", ["value", "dtype"])
def test_a_broken_constant_is_refused_by_name(net, attribute):
    def damage(graph):
        del graphs.node(graph, "broken").attr[attribute]

    assert "broken" in net.refusal("quantize_weights", y=net.weights(1024, name="broken"), edit=damage)


@pytest.mark.parametrize("transform", ["quantize_weights", "round_weights"])
@pytest.mark.parametrize(("mask", "reach"), [(-1e9, 64), (-1e4, 3), (-100, 64)])
def test_a_bias_that_holds_a_mask_is_declined(net, transform, mask, reach):
    visible = np.tri(64, dtype=bool) & ~np.tri(64, k=-reach, dtype=bool)
    bias = np.where(visible, 2 * net.random(64, 64), np.float32(mask))
    assert net.transform(transform, y=tf.nn.softmax(net.input(64, 64) + bias)).declined()


def test_a_plain_mask_is_stored_exactly_and_never_rounded(net):
    y = tf.identity(tf.nn.softmax(net.input(32, 32) + np.triu(np.full((32, 32), -1e4, np.float32), 1)), "y")
    assert net.transform("quantize_weights", y, tolerance=0.002).ops()["Dequantize"] == 1
    assert net.transform("round_weights", y).declined()


@pytest.mark.parametrize("huge", [np.s_[3, 5], np.s_[3, :]], ids=["element", "row"])
def test_weights_that_a_few_huge_ones_would_flatten_are_declined(net, huge):
    values = net.random(64, 32)
    values[huge] = 1e4
    assert net.transform("quantize_weights", y=net.input(2, 64) @ values).declined()


@pytest.mark.parametrize(
    "magnify",
    [
        pytest.param(lambda net, h: tf.math.log(h * h + 1e-10), id="log"),
        pytest.param(lambda net, h: tf.math.log(tf.abs(h) @ net.weights(32, 32, name="mel", low=0.0)), id="log_mel"),
        pytest.param(lambda net, h: 1 / (tf.square(h) + 1e-6), id="division"),
    ],
)
def test_weights_whose_rounding_would_be_magnified_stay(net, magnify):
    features = magnify(net, net.input(2, 64) @ net.weights(64, 32, name="bank"))
    result = net.transform("quantize_weights", y=features @ net.weights(32, 32, name="after"), tolerance=EIGHT_BIT)
    assert (result["bank"].op, result["after"].op) == ("Const", "Dequantize")


@pytest.mark.parametrize(
    "harmless",
    [
        pytest.param(lambda h: tf.math.log(tf.nn.softmax(h)), id="log_softmax"),
        pytest.param(lambda h: tf.math.log(1 + h * h), id="offset"),
        pytest.param(lambda h: tf.nn.l2_normalize(h, 1), id="norm"),
    ],
)
def test_a_logarithm_or_root_that_magnifies_nothing_is_no_obstacle(net, harmless):
    y = harmless(net.dense(net.input(2, 64), 32))
    assert net.transform("quantize_weights", y=y, tolerance=EIGHT_BIT)["w"].op == "Dequantize"


def test_channel_scales_need_nothing_that_tensorflow_1_lacks(net):
    result = net.transform("quantize_weights(per_channel=true)", y=net.dense(net.input(2, 64), 32), tolerance=0.01)
    assert result.wiring()["w"] == ("Mul", "w_quantized_steps", "w_quantized_scales")
    assert set(result["w_quantized_steps"].attr) == {"T", "mode"}


@pytest.mark.parametrize("parameters", ["", "per_channel=true", "dtype=float16"])
@pytest.mark.parametrize("ids", [[[3, 0], [63, 3]], []], ids=["some", "none"])
def test_only_the_rows_that_are_looked_up_are_decoded(net, parameters, ids):
    table = net.frozen(net.weights(64, 32))
    with tf.control_dependencies([table]):
        y = tf.gather(table, net.input(*np.shape(ids), dtype=tf.int32, value=ids), name="rows")
    result = net.transform(f"quantize_weights({parameters})", y, tolerance=0.01)
    assert result["rows_quantized_rows"].input[0] == "w_quantized_const"
    assert "w" not in result


def test_a_table_that_is_also_a_layer_is_stored_once(net):
    table = net.weights(64, 32)
    y = tf.matmul(tf.gather(table, net.input(2, dtype=tf.int32, value=[5, 7])), table, transpose_b=True)
    result = net.transform("quantize_weights(per_channel=true)", y, tolerance=0.01)
    assert result.constant_bytes() < 64 * 32 + 64 * 4 + 100


def test_a_saved_model_keeps_as_constants_the_codes_that_are_decoded_whole(net):
    rows = tf.gather(net.weights(2048, 1024, name="table"), net.input(2, dtype=tf.int32, value=[5, 7]))
    net.dense(rows, 1024)
    flags = {"transforms": "quantize_weights", "output_format": "saved_model", "outputs": "dense"}
    graph_transforms.transform_file(net.save(), net.folder / "served", **flags)
    stored = tf.train.list_variables(str(net.folder / "served/variables/variables"))
    assert [shape for _, shape in stored if shape] == [[2048, 1024]]
