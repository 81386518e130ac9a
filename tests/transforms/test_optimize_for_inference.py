import contextlib

import numpy as np
import pytest
import tensorflow as tf

from models.saving import all_ops
from support import graphs
from support.graphs import v1
from support.net import LAYERS, switch_and_merge

OPTIMIZE = "optimize_for_inference"
FLOWS = pytest.mark.parametrize("flow", [switch_and_merge, contextlib.nullcontext], ids=["v1", "v2"])


def optimize(net, first="", **options):
    """Checks that the result computes the same, is sorted, and has only public ops."""
    result = net.apply(f"{first} {OPTIMIZE}", **options)
    feeds = {name: value for name, value in net.feeds.items() if graphs.source(name) in result}
    graphs.assert_close(result.before().run(), graphs.evaluate(result.graph, result.request.outputs, feeds))
    names = result.names()
    for position, node in enumerate(result.graph.node):
        assert node.op == "Merge" or set(map(graphs.source, node.input)) <= set(names[:position])
    assert all(hasattr(tf.raw_ops, op) for op in all_ops(result.graph))
    return result


def old_dropout(x, keep):
    """As TensorFlow wrote it until 1.12."""
    return x / keep * tf.floor(keep + tf.random.uniform(tf.shape(x)))


DROPOUTS = {"floor": old_dropout, "select": lambda x, keep: tf.nn.dropout(x, 1 - keep)}


def test_it_inlines_cuts_folds_and_merges(net):
    x, w = net.input(2, 4), net.weights(4, 4)
    tf.sin(x, name="unused")
    inner = tf.function(lambda x, w: tf.nn.relu(x @ tf.transpose(w * 2.0)), autograph=False)
    first, second = (net.call(lambda x, w: inner(x, w), x, w)[0] for _ in range(2))
    result = optimize(net, y=first + second)
    assert result.ops() == {"Placeholder": 1, "Const": 1, "MatMul": 1, "Relu": 1, "AddV2": 1}
    assert not result.graph.library.function
    assert not result.report.warnings


def test_debug_ops_and_idle_identities_go(net):
    x = net.input(4)
    with net.guarded(x), tf.control_dependencies([tf.raw_ops.PrintV2(input="passed")]):
        h = tf.stop_gradient(tf.debugging.check_numerics(tf.identity(x), "bad"))
    h = tf.identity_n([tf.raw_ops.Print(input=h, data=[h], first_n=0), x])[0]
    result = optimize(net, y=tf.tanh(tf.raw_ops.PreventGradient(input=tf.raw_ops.Snapshot(input=h))))
    assert result.wiring() == {"x": ("Placeholder",), "y": ("Tanh", "x")}


@FLOWS
def test_the_assertions_of_tf_debugging_go_with_their_conditionals(net, flow):
    x = net.input(None, value=[1, 2])
    with flow(), tf.control_dependencies([tf.debugging.assert_less(x, 100.0)]):
        y = tf.tanh(x)
    assert optimize(net, y=y).wiring() == {"x": ("Placeholder",), "y": ("Tanh", "x")}


def test_listed_tensors_keep_their_names(net):
    x = net.input(4)
    hidden = tf.identity(tf.tanh(x), name="hidden")
    split = tf.split(hidden, 2, name="split")
    result = optimize(net, inputs=["x"], a=x, b=hidden, c=hidden, d=split[1], e=tf.exp(net.weights(2)))
    assert result["x"].op == "Placeholder"


def test_an_identity_that_orders_a_read_after_a_write_keeps_doing_so(net):
    table = tf.lookup.experimental.MutableHashTable(tf.int64, tf.float32, -1.0)
    key = net.input(1, dtype=tf.int64, value=[3])
    with tf.control_dependencies([table.insert(key, [5.0])]):
        key = tf.identity(key)
    result = optimize(net, y=table.lookup(key))
    find, insert = (next(n.name for n in result.graph.node if word in n.op) for word in ("Find", "Insert"))
    assert result.waits_for(find, insert)


@pytest.mark.parametrize("layer", ["conv", "depthwise", "dense", "conv_3d", "conv_transposed"])
def test_a_layer_with_batch_norm_is_left_as_weights_a_bias_and_its_activation(net, layer):
    h, s = tf.nn.bias_add(LAYERS[layer](net), net.weights(4)), net.statistics(4)
    h = tf.nn.batch_normalization(h, s["mean"], s["variance"], s["offset"], s["scale"], 1e-3)
    result = optimize(net, y=tf.nn.relu(h))
    assert [op for op in result.ops().elements() if op != "Const"][2:] == ["BiasAdd", "Relu"]


@FLOWS
@pytest.mark.parametrize("flag", ["constant", "frozen", "frozen_default"])
def test_dead_training_branches_go_with_their_dropout(net, flow, flag):
    training = {
        "constant": lambda: tf.logical_not(True),
        "frozen": lambda: net.flag(False),
        "frozen_default": lambda: v1.placeholder_with_default(False, [], name="flag"),
    }[flag]()
    h, statistics = net.conv(net.image()), net.statistics(4)
    with flow():
        y = v1.cond(
            training,
            lambda: tf.nn.dropout(net.batch_norm(h, statistics, is_training=True), 0.5),
            lambda: net.batch_norm(h, statistics),
        )
    result = optimize(net, "" if flag == "constant" else "freeze_inputs(name=flag, value=false)", y=y)
    assert result.ops() == {"Placeholder": 1, "Const": 2, "Conv2D": 1, "BiasAdd": 1}
    assert not result.report.warnings


@pytest.mark.parametrize("dropout", DROPOUTS)
@pytest.mark.parametrize("batch", [None, 2])
def test_dropout_that_keeps_everything_goes(net, dropout, batch):
    y = tf.tanh(DROPOUTS[dropout](net.dense(net.input(batch, 4)), net.input(name="keep", value=1)))
    result = optimize(net, "freeze_inputs(name=keep, value=1)", y=y)
    assert result.ops() == {"Placeholder": 1, "Const": 1, "MatMul": 1, "Tanh": 1}


@pytest.mark.parametrize("dropout", DROPOUTS)
def test_live_dropout_stays_and_gets_a_warning_with_the_fix(net, dropout):
    result = net.apply(OPTIMIZE, y=DROPOUTS[dropout](net.input(2, 4), 0.5))
    (warning,) = result.report.warnings
    (noise,) = (node.name for node in result.graph.node if node.op == "RandomUniform")
    assert all(words in warning for words in ("dropout", f"'{noise}'", "training=False"))


@FLOWS
def test_a_flag_with_a_default_stays_feedable_and_the_warning_names_it(net, flow):
    training, x = v1.placeholder_with_default(False, [], name="training"), net.image()
    with flow():
        y = v1.cond(training, lambda: net.batch_norm(x, is_training=True), lambda: x)
    result = optimize(net, inputs=[], y=y)
    graphs.assert_close(*(each.run(feeds={"training:0": True}) for each in (result.before(), result)))
    (warning,) = result.report.warnings
    assert all(words in warning for words in ("batch norm", "freeze_inputs(name=training, value=false)"))


@pytest.mark.parametrize(("axes", "warnings"), [([0], 1), ([1], 0)], ids=["batch_norm", "layer_norm"])
def test_only_statistics_over_the_batch_get_a_warning(net, axes, warnings):
    x = net.input(3, 4)
    y = tf.nn.batch_normalization(x, *tf.nn.moments(x, axes, keepdims=True), None, None, 1e-3)
    assert len(optimize(net, y=y).report.warnings) == warnings


def test_random_ops_are_neither_folded_nor_merged(net):
    result = net.apply(OPTIMIZE, y=net.input(4) + tf.random.normal([4]) - tf.random.normal([4]))
    assert result.ops()["RandomStandardNormal"] == 2
    assert not result.report.warnings


@pytest.mark.parametrize("shrink", ["", "per_channel=false", "dtype=float16"])
def test_quantized_weights_are_not_expanded(net, shrink):
    y = net.batch_norm(net.conv(net.input(1, 4, 4, 16), channels=16))
    small = net.apply(f"quantize_weights({shrink})", y=y)
    result = net.transform(f"quantize_weights({shrink}) {OPTIMIZE}", "y", tolerance=graphs.EIGHT_BIT)
    assert result.constant_bytes() <= small.constant_bytes()


def test_fake_quantization_stays_for_converters(net):
    w = tf.quantization.fake_quant_with_min_max_args(net.weights(4, 4), -1, 1)
    assert optimize(net, y=net.input(2, 4) @ w).ops()["FakeQuantWithMinMaxArgs"] == 1


@pytest.mark.parametrize("growth", ["tile", "range", "many_small", "shared_weights", "transposed_too"])
def test_the_file_does_not_grow(net, growth):
    x, w = net.input(1, 128), net.weights(128, 128)
    y = {
        "tile": lambda: x * tf.tile(net.weights(1, 128), [512, 1]),
        "range": lambda: x[0, 0] * tf.range(100_000.0),
        "many_small": lambda: tf.add_n([x * tf.tile(net.weights(1, 128), [16, 1]) for _ in range(20)]),
        "shared_weights": lambda: tf.tanh(x @ w * net.scale(128)) @ w * net.scale(128),
        "transposed_too": lambda: x @ w @ tf.transpose(w),
    }[growth]()
    result = net.transform(OPTIMIZE, y=y)
    assert result.graph.ByteSize() < result.request.graph.ByteSize() * 1.01 + (16 << 10)


@FLOWS
def test_loops_still_run(net, flow):
    w, x = net.weights(4, 4), net.input(2, 4)

    def step(i, h):
        with net.guarded(h):
            return i + 1, tf.identity(tf.tanh(h @ (w * 0.5) * net.scale(4)) + tf.exp(1.0))

    with flow():
        y = v1.while_loop(lambda i, _: i < 3, step, (0, x))[1]
    assert "Assert" not in all_ops(optimize(net, y=y).graph)


def test_arithmetic_that_only_looks_idle_stays(net):
    x = net.input(1, value=[np.inf])
    with np.errstate(invalid="ignore"):
        result = optimize(net, a=x * 0.0, b=1.0 / x, c=0.0 - x, d=x * tf.ones([3]), e=x + tf.zeros([2, 1]))
    assert result.ops()["Mul"] == 2


def test_shared_weights_are_folded_where_every_reader_scales_them_alike(net):
    x, alike, unlike, scale = net.input(2, 64), net.weights(64, 64), net.weights(64, 64), net.scale(64)
    hidden = tf.tanh(tf.tanh(x @ alike * scale) @ alike * scale)
    result = optimize(net, y=tf.tanh(hidden @ unlike * scale) @ unlike * net.scale(64))
    assert (result.ops()["MatMul"], result.ops()["Mul"]) == (4, 2)
    assert result.graph.ByteSize() < result.request.graph.ByteSize()


def test_a_scale_after_a_transposed_3d_convolution_is_folded(net):
    y = tf.nn.conv3d_transpose(net.input(1, 2, 2, 2, 3), net.weights(2, 2, 2, 3, 3), [1, 4, 4, 4, 3], 2)
    assert "Mul" not in optimize(net, y=y * net.scale(3)).ops()


def test_a_reader_that_only_measures_a_layer_does_not_stop_its_fold(net):
    hidden = net.dense(net.input(None, 5))
    y = tf.reshape(net.batch_norm(tf.reshape(hidden, [-1, 1, 1, 4])), tf.shape(hidden))
    assert "FusedBatchNorm" not in optimize(net, y=y).ops()


def test_an_input_that_was_computed_keeps_its_shape_but_takes_any_batch(net):
    hidden = net.feed(tf.exp(v1.placeholder(tf.float32, [2, 3]), name="hidden"))
    shape = graphs.node(optimize(net, y=net.dense(hidden)).graph, "hidden").attr["shape"].shape
    assert [dim.size for dim in shape.dim] == [-1, 3]
