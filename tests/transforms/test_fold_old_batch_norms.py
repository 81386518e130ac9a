import numpy as np
import pytest
import tensorflow as tf

from support import graphs
from support.net import LAYERS

FOLD = "fold_old_batch_norms"
FOLD_ALL = f"fold_constants fold_batch_norms {FOLD}"
BATCH_NORMS = ("FusedBatchNorm", "FusedBatchNormV2", "FusedBatchNormV3")


@pytest.mark.parametrize("layer", ["conv", "depthwise"])
def test_a_bias_add_takes_the_name_of_the_batch_norm(net, layer):
    result = net.transform(FOLD, net.batch_norm(LAYERS[layer](net)))
    assert result.wiring()["bn"] == ("BiasAdd", "conv", "conv_bn_offset")
    assert result["conv"].input == ["x", "w"]
    result.assert_like_original(1e-5)


def test_after_an_atrous_convolution_the_bias_goes_inside(net):
    result = net.transform(FOLD, net.batch_norm(net.atrous(net.image())))
    assert result.wiring()["conv/biasadd"] == ("BiasAdd", "conv", "conv_bn_offset")
    assert result.wiring()["bn"][:2] == ("BatchToSpaceND", "conv/biasadd")
    result.assert_like_original(1e-5)


@pytest.mark.parametrize(("axis", "channels"), [(3, 3), (1, 4)])
def test_after_a_concat_each_convolution_gets_a_bias(net, axis, channels):
    branches = [net.conv(net.image()), net.conv(net.image(), channels=channels)]
    result = net.transform(FOLD, net.batch_norm(tf.concat(branches, axis)))
    assert result.wiring()["bn"] == ("ConcatV2", "concat_bn_in0", "concat_bn_in1", "concat/axis")
    result.assert_like_original(1e-5)


@pytest.mark.parametrize("axis", [3, -1])
@pytest.mark.parametrize("siblings", [False, True])
def test_a_concat_folds_whatever_its_sources_and_the_spelling_of_its_axis(net, axis, siblings):
    x = net.image()
    branches = [net.conv(x, channels=2), net.conv(x if siblings else tf.nn.relu(x), channels=3)]
    assert net.transform(FOLD, net.batch_norm(tf.concat(branches, axis))).lacks(*BATCH_NORMS)


def test_a_concat_of_one_convolution_with_itself_keeps_its_meaning(net):
    conv = net.conv(net.image())
    assert net.transform(FOLD, net.batch_norm(tf.concat([conv, conv], 3))).unchanged()


def test_channels_first_splits_a_concat_on_axis_one(net):
    # TensorFlow has no CPU kernel for this layout, so the weights are compared instead of the outputs.
    x = net.input(1, 2, 4, 4)
    branches = [net.conv(x, channels=channels, data_format="NCHW") for channels in (2, 3)]
    result = net.apply(FOLD, net.batch_norm(tf.concat(branches, 1), data_format="NCHW"))
    old = result.before().value
    scale = old("scale") / np.sqrt(old("variance") + np.float32(1e-3))
    offset = old("offset") - old("mean") * scale
    graphs.assert_close(
        [old("w") * scale[:2], old("w_1") * scale[2:], offset[:2], offset[2:]],
        [result.value(name) for name in ("w", "w_1", "conv_bn_offset", "conv_1_bn_offset")],
    )
    assert [result[f"concat_bn_in{i}"].attr["data_format"].s for i in range(2)] == [b"NCHW"] * 2


@pytest.mark.parametrize("scaled", [False, True])
def test_batch_norm_with_global_normalization(net, scaled):
    def retire(graph):  # The op was retired in version 9, and Python no longer builds it.
        graph.versions.producer = 8
        bn = graphs.node(graph, "bn")
        bn.op, bn.input[1:] = "BatchNormWithGlobalNormalization", ["mean", "variance", "offset", "scale"]
        bn.ClearField("attr")
        bn.attr["T"].type = tf.float32.as_datatype_enum
        bn.attr["variance_epsilon"].f = 0.25
        bn.attr["scale_after_normalization"].b = scaled

    result = net.transform(FOLD, net.batch_norm(net.conv(net.image())), edit=retire)
    assert result["bn"].op == "BiasAdd"
    result.assert_like_original(1e-5)


@pytest.mark.parametrize("op", BATCH_NORMS)
def test_every_version_of_the_op_folds(net, op):
    assert net.transform(FOLD_ALL, y=net.batch_norm(net.conv(net.image()), op=op)).lacks(*BATCH_NORMS)


def test_half_weights_fold_with_float_statistics(net):
    y = net.batch_norm(net.conv(net.image(dtype=tf.half)), op="FusedBatchNormV3")
    assert net.transform(FOLD, y, tolerance=5e-3).lacks(*BATCH_NORMS)


@pytest.mark.parametrize("bias", [False, True])
@pytest.mark.parametrize("layer", LAYERS)
def test_any_layer_folds_with_or_without_a_bias(net, layer, bias):
    hidden = LAYERS[layer](net)
    if bias:
        hidden = tf.nn.bias_add(hidden, net.weights(4))
    if hidden.shape.rank != 4:
        hidden = tf.reshape(hidden, [1, 1, -1, 4])
    result = net.transform(FOLD, y=net.batch_norm(hidden))
    assert result.lacks(*BATCH_NORMS)
    assert result.ops()["BiasAdd"] == 1


@pytest.mark.parametrize("layer", ["depthwise", "atrous", "conv_transposed", "biased"])
def test_layers_fold_after_the_other_folds(net, layer):
    hidden = tf.nn.bias_add(net.conv(net.image()), net.weights(4)) if layer == "biased" else LAYERS[layer](net)
    assert net.transform(FOLD_ALL, y=net.batch_norm(hidden)).lacks(*BATCH_NORMS)


@pytest.mark.parametrize("transforms", [FOLD, FOLD_ALL])
@pytest.mark.parametrize("stored", [False, True])
def test_training_mode_is_declined(net, transforms, stored):
    statistics = net.statistics(4)
    if not stored:
        statistics |= {"mean": tf.constant([]), "variance": tf.constant([])}
    y = net.batch_norm(net.conv(net.input(2, 6, 6, 3)), statistics, is_training=True)
    result = net.transform(transforms, y=y)
    assert result.ops()["FusedBatchNorm"] == 1
    assert (FOLD, "bn") in [(each.transform, each.node) for each in result.report.declined]


def test_omitted_attributes_have_their_defaults(net):
    inference = net.batch_norm(net.conv(net.image()), epsilon=1e-4)
    training = net.batch_norm(net.conv(net.image()), is_training=True)
    result = net.transform(FOLD, inference, training, edit=graphs.without_defaults)
    assert (result["bn"].op, result["bn_1"].op) == ("BiasAdd", "FusedBatchNorm")


def test_a_batch_norm_hidden_by_a_constant_training_flag_folds(net):
    conv, statistics = net.conv(net.input(2, 6, 6, 3)), net.statistics(4)
    y = net.cond(
        tf.constant(False, name="training"),
        lambda: net.batch_norm(conv, statistics, is_training=True),
        lambda: net.batch_norm(conv, statistics),
    )
    assert net.transform(f"{FOLD_ALL} strip_unused_nodes", y=y).lacks("Switch", "Merge", *BATCH_NORMS)


def test_a_batch_norm_over_another_axis_is_declined(net):
    assert net.transform(FOLD, net.batch_norm(net.conv(net.image(), channels=8), data_format="NCHW")).declined()


@pytest.mark.parametrize("listed", [False, True])
def test_a_batch_norm_whose_statistics_are_read_is_declined(net, listed):
    y = net.batch_norm(net.conv(net.image()))
    mean = y.op.outputs[1]
    assert net.transform(FOLD, y, mean if listed else tf.exp(mean)).declined()


def test_fed_statistics_are_not_folded(net):
    statistics = net.statistics(4)
    net.feed(statistics["mean"])
    assert net.transform(FOLD, net.batch_norm(net.conv(net.image()), statistics)).unchanged()


def test_shared_weights_are_left_intact(net):
    x, kernel = net.image(), net.weights(3, 3, 2, 3)
    result = net.transform(FOLD, net.batch_norm(net.conv(x, kernel)), net.conv(tf.nn.relu(x), kernel))
    assert result.lacks(*BATCH_NORMS)


def test_a_skip_connection_before_the_batch_norm_is_declined(net):
    conv = net.conv(net.image())
    assert net.transform(FOLD, net.batch_norm(conv) + conv).declined()


def test_batch_norms_that_share_constants_both_fold(net):
    statistics = net.statistics(4)
    hidden = tf.nn.relu(net.batch_norm(net.conv(net.image()), statistics))
    assert net.transform(FOLD, net.batch_norm(net.conv(hidden), statistics)).lacks(*BATCH_NORMS)


def test_a_control_edge_without_effect_does_not_stop_a_fold(net):
    x = net.image()
    with tf.control_dependencies([tf.no_op()]):
        y = net.batch_norm(net.conv(x))
    assert net.transform(FOLD, y).lacks(*BATCH_NORMS)


def test_operands_of_unequal_length_are_refused(net):
    def shorten(graph):
        graphs.node(graph, "mean").attr["value"].tensor.CopyFrom(tf.make_tensor_proto([1.0, 2.0]))

    assert "lopsided" in net.refusal(FOLD, net.batch_norm(net.conv(net.image()), name="lopsided"), edit=shorten)
