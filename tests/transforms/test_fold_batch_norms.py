import pytest
import tensorflow as tf

from support import graphs
from support.net import CPU, LAYERS

FOLD = "fold_batch_norms"
ARITHMETIC = ("Mul", "RealDiv", "Sub", "Add", "AddV2")
ops = tf.raw_ops


@pytest.mark.parametrize("layer", ["conv", "depthwise", "dense"])
def test_the_layer_takes_the_name_of_the_mul(net, layer):
    result = net.transform(FOLD, tf.multiply(LAYERS[layer](net), net.scale(4), name="y"))
    assert result["y"].input == ["x", "w"]
    assert len(result.names()) == 3
    result.assert_like_original()


@pytest.mark.parametrize("layer", LAYERS)
def test_a_scale_and_a_shift_fold_into_any_layer(net, layer):
    result = net.transform(FOLD, y=LAYERS[layer](net) * net.scale(4) + net.weights(4))
    assert result.lacks(*ARITHMETIC)
    assert result.ops()["BiasAdd"] == 1


@pytest.mark.parametrize("listed", [False, True])
def test_with_transpose_b_the_scale_belongs_to_the_rows(net, listed):
    y = tf.multiply(LAYERS["dense_transposed"](net), net.scale(4), name="scaled")
    assert net.transform(f"fold_constants {FOLD} fold_old_batch_norms", y if listed else tf.identity(y)).lacks("Mul")


@pytest.mark.parametrize("shape", [(), (1,), (4,), (1, 4), (1, 1, 4), (1, 1, 1, 4), (1, 1, 1, 1)])
def test_any_equivalent_broadcast_folds(net, shape):
    assert net.transform(FOLD, y=net.conv(net.image()) * net.scale(*shape)).lacks("Mul")


@pytest.mark.parametrize("shape", [(4, 4, 1), (4, 1), (4, 1, 1), (4, 4), (2, 1, 1, 4), (1, 1, 1, 1, 4)])
def test_a_scale_that_is_not_per_channel_is_declined(net, shape):
    assert net.transform(FOLD, y=net.conv(net.input(1, 4, 4, 2)) * net.scale(*shape)).declined()


def test_a_scale_that_widens_one_channel_is_declined(net):
    assert net.transform(FOLD, y=net.conv(net.image(), channels=1) * net.scale(4)).declined()


def test_channels_first_scales_axis_one(net):
    # TensorFlow has no CPU kernel for this layout, so the weights are compared instead of the outputs.
    conv = net.conv(net.input(1, 2, 4, 4), data_format="NCHW")
    y = conv * net.scale(4, 1, 1) + net.weights(1, 4, 1, 1, name="shift")
    result = net.apply(FOLD, y)
    before = result.before()
    graphs.assert_close([before.value("w") * before.value("scale").ravel()], [result.value("w")])
    bias_add = result[y.op.name]
    assert (bias_add.op, bias_add.attr["data_format"].s) == ("BiasAdd", b"NCHW")
    graphs.assert_close([before.value("shift").ravel()], [result.value(bias_add.input[1])])


def test_channels_first_does_not_take_a_vector_for_channels(net):
    assert net.apply(FOLD, y=net.conv(net.input(1, 2, 4, 4), data_format="NCHW") * net.scale(4)).declined()


@pytest.mark.parametrize(("dtype", "tolerance"), [(tf.float64, 1e-12), (tf.half, 5e-3), (tf.bfloat16, 4e-2)])
def test_every_float_type_folds_in_its_own_precision(net, dtype, tolerance):
    y = net.dense(net.input(2, 4, dtype=dtype), 3) * net.scale(3, dtype=dtype) - net.weights(3, dtype=dtype)
    assert net.transform(FOLD, y=y, tolerance=tolerance).lacks(*ARITHMETIC)


def test_integer_division_is_not_folded(net):
    product = tf.matmul(net.input(1, 2, dtype=tf.int32, value=[[3, 5]]), [[1, 3], [5, 7]])
    assert net.apply(FOLD, y=ops.RealDiv(x=product, y=[2, 3])).unchanged()


@pytest.mark.parametrize("flipped", [False, True])
@pytest.mark.parametrize("op", ["Mul", "Sub", "Add", "AddV2"])
def test_a_chain_folds_in_either_operand_order(net, op, flipped):
    hidden = tf.nn.bias_add(net.conv(net.image()), net.weights(4)) / net.scale(4)
    x, y = (hidden, net.scale(4))[:: -1 if flipped else 1]
    result = net.transform(FOLD, net.scale(4) * getattr(ops, op)(x=x, y=y))
    assert result.ops() == {"Placeholder": 1, "Const": 2, "Conv2D": 1, "BiasAdd": 1}


def test_a_constant_divided_by_the_layer_is_not_linear(net):
    assert net.transform(FOLD, y=net.scale(4) / net.conv(net.image())).unchanged()


@pytest.mark.parametrize(
    "spoil", [lambda h: h * [1.0, float("inf"), 1.0, 1.0], lambda h: h / [1.0, 0.0, 1.0, 1.0]], ids=["mul", "div"]
)
def test_an_infinite_scale_does_not_turn_into_nan(net, spoil):
    assert net.transform(FOLD, y=spoil(net.conv(net.image()))).unchanged()


def test_an_unfused_batch_norm_folds_through_a_bias(net):
    hidden = tf.nn.bias_add(net.dense(net.input(2, 5)), net.weights(4))
    y = tf.nn.batch_normalization(hidden, variance_epsilon=1e-3, **net.statistics(4))
    result = net.transform(f"fold_constants {FOLD} fold_old_batch_norms", y=y)
    assert result.ops() == {"Placeholder": 1, "Const": 2, "MatMul": 1, "BiasAdd": 1, "Identity": 1}


@pytest.mark.parametrize(
    "between",
    [tf.identity, lambda h: tf.squeeze(h, [0]), lambda h: tf.reshape(h, [-1, 4]), lambda h: tf.reshape(h, [2, 32, 4])],
    ids=["identity", "squeeze", "flatten", "regroup"],
)
def test_a_chain_passes_ops_that_keep_the_channel_axis(net, between):
    hidden = between(tf.nn.bias_add(net.conv(net.image()), net.weights(4)))
    result = net.transform(FOLD, y=hidden * net.scale(4) + net.weights(4))
    assert result.lacks(*ARITHMETIC)
    assert result.ops()["BiasAdd"] == 1


@pytest.mark.parametrize(
    "between",
    [lambda h: tf.reshape(h, [-1, 8]), lambda h: tf.reshape(h, [-1, 2]), lambda h: tf.reshape(h, [4, -1]), tf.nn.relu],
    ids=["wider", "narrower", "moved", "relu"],
)
def test_a_chain_stops_at_other_ops(net, between):
    hidden = between(net.conv(net.image()))
    assert net.transform(FOLD, y=hidden * net.scale(hidden.shape[-1])).unchanged()


def test_squeezing_the_only_channel_away_ends_the_chain(net):
    assert net.transform(FOLD, y=tf.squeeze(net.conv(net.image(), channels=1), [3]) * net.scale(8)).unchanged()


def test_shared_constants_are_left_intact_and_every_branch_folds(net):
    x, kernel, scale = net.image(), net.weights(3, 3, 2, 4), net.scale(4)
    first, second, plain = (net.conv(x, kernel) for _ in range(3))
    result = net.transform(FOLD, plain, kernel, a=first * scale, b=second * scale, c=tf.exp(scale))
    assert result.lacks("Mul")


def test_a_layer_with_a_second_reader_is_declined(net):
    conv = net.conv(net.image())
    assert net.transform(FOLD, y=conv * net.scale(4) + tf.tanh(conv)).declined()


@pytest.mark.parametrize("listed", ["conv", "conv:0"])
def test_a_listed_layer_keeps_its_unscaled_value(net, listed):
    assert net.transform(FOLD, net.conv(net.image()) * net.scale(4), listed).declined()


def test_a_chain_folds_up_to_a_listed_link(net):
    link = net.conv(net.image()) * net.scale(4)
    assert net.transform(FOLD, link, link * net.scale(4)).ops()["Mul"] == 1


@pytest.mark.parametrize("fed", ["w", "scale", "conv"])
def test_what_is_fed_is_not_folded(net, fed):
    y = net.conv(net.image()) * net.scale(4)
    net.feed(y.graph.get_tensor_by_name(f"{fed}:0"))
    assert net.transform(FOLD, y=y, inputs=["x", f"{fed}:0"]).unchanged()


def test_devices_and_control_inputs_survive(net):
    x, scale = net.image(), net.scale(4)
    with tf.device(CPU):
        conv = net.conv(x)
        with net.guarded(x):
            y = tf.multiply(conv, scale, name="y")
    result = net.transform(FOLD, y)
    assert (result["y"].op, result["y"].device) == ("Conv2D", CPU)
    assert result.waits_for("y", "guard")


def test_a_control_edge_without_effect_does_not_stop_a_fold(net):
    x = net.image()
    with tf.control_dependencies([tf.no_op()]):
        y = net.conv(x) * net.scale(4)
    assert net.transform(FOLD, y=y).lacks("Mul")
