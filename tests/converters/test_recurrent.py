"""Recurrent layers convert at least as well after optimize_for_inference as before it."""

import keras
import numpy as np
import pytest
import tensorflow as tf
import tf_keras

from converters.converting import lite_ops, onnx_ops
from graph_transforms import transform_file
from models import saving
from support import graphs
from support.net import Net, switch_and_merge

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")  # From Keras and TensorFlow Lite, about themselves.

STEPS, DEPTH = 5, 3
X = np.random.RandomState(0).randn(2, STEPS, DEPTH).astype("f")
X[:, -1] = 0  # A step for Masking to find.

LAYERS = {
    "lstm": lambda layers: [layers.LSTM(4)],
    "stacked": lambda layers: [layers.LSTM(4, return_sequences=True), layers.LSTM(4), layers.Dense(2)],
    "bidirectional": lambda layers: [layers.Bidirectional(layers.LSTM(4, return_sequences=True))],
    "gru": lambda layers: [layers.GRU(4, return_sequences=True)],
    "bidirectional_gru": lambda layers: [layers.Bidirectional(layers.GRU(4))],
    "simple": lambda layers: [layers.SimpleRNN(4)],
    "masked": lambda layers: [layers.Masking(), layers.LSTM(4)],
}


def export(folder, library, kind, batch):
    """Returns the SavedModel, an input and its output."""
    model = library.Sequential([library.Input(batch_shape=(batch, STEPS, DEPTH)), *LAYERS[kind](library.layers)])
    random = np.random.RandomState(1)
    for weight in model.trainable_weights:
        weight.assign(random.uniform(-1, 1, weight.shape))
    spec, path = tf.TensorSpec((batch, STEPS, DEPTH), name="x"), folder / "saved"
    if library is keras:
        model.export(path, verbose=False, input_signature=[spec])
    else:
        tf.saved_model.save(model, path, tf.function(lambda x: model(x), autograph=False).get_concrete_function(spec))
    return path, X[:batch], np.asarray(model(X[:batch]))


def cases(of_keras, of_tf_keras):
    pairs = [(keras, kind) for kind in of_keras] + [(tf_keras, kind) for kind in of_tf_keras]
    return pytest.mark.parametrize(("library", "kind"), pairs, ids=[f"{a.__name__}-{kind}" for a, kind in pairs])


@cases(["bidirectional", "bidirectional_gru", "masked"], ["stacked", "bidirectional", "gru", "simple"])
def test_a_batch_of_one_has_no_more_ops_in_tensorflow_lite(tmp_path, library, kind):
    path, *sample = export(tmp_path, library, kind, batch=1)
    before, after = lite_ops(path, *sample), lite_ops(saving.resaved(path), *sample)
    assert after.total() <= before.total()
    assert after["UNIDIRECTIONAL_SEQUENCE_LSTM"] == before["UNIDIRECTIONAL_SEQUENCE_LSTM"]


def test_signatures_that_share_a_loop_convert_to_tensorflow_lite(tmp_path):
    path, x, y = export(tmp_path, keras, "gru", batch=1)
    folder = saving.resaved(path, inline_weights=True)  # In this form the converter takes both signatures.
    assert lite_ops(folder, x, y)["WHILE"] == 2
    for key in ("serve", "serving_default"):
        saving.assert_serves(folder, {"x": x}, {"output_0": y}, key)


@cases(["stacked", "gru", "masked"], ["lstm"])
def test_a_free_batch_converts_to_tensorflow_lite_once_it_is_pinned(tmp_path, library, kind):
    path, *sample = export(tmp_path, library, kind, batch=None)
    assert "WHILE" in lite_ops(saving.resaved(path, input_shape=f"x:2,{STEPS},{DEPTH}"), *sample)


@cases(["stacked", "bidirectional", "gru", "bidirectional_gru", "simple", "masked"], ["lstm", "gru"])
@pytest.mark.parametrize("batch", [None, 1])
def test_tf2onnx_takes_both_formats_and_makes_no_more_ops(tmp_path, library, kind, batch):
    path, *sample = export(tmp_path, library, kind, batch)
    before = onnx_ops(path, *sample)
    transform_file(path, tmp_path / "frozen.pb")
    for result in (saving.resaved(path), tmp_path / "frozen.pb"):
        after = onnx_ops(result, *sample)
        assert after.total() <= before.total() and after["Loop"] <= before["Loop"]


@pytest.mark.parametrize(
    ("transforms", "expected"),
    [("optimize_for_inference(target=tensorflow)", "BlockLSTMV2"), ("inline_partitionedcall", "StatelessWhile")],
)
def test_the_call_that_tensorflow_lite_knows_is_inlined_on_request(tmp_path, transforms, expected):
    path, x, y = export(tmp_path, tf_keras, "lstm", batch=1)
    folder = saving.resaved(path, transforms=transforms)
    ops = saving.all_ops(saving.meta_graph(folder).graph_def)
    assert ops.isdisjoint(saving.CALLS) and expected in ops
    saving.assert_serves(folder, {"x": x}, {"output_0": y})


def test_tf2onnx_still_makes_a_scan_of_dynamic_rnn(tmp_path):
    class Cell:
        output_size = state_size = DEPTH
        zero_state = None

        def __call__(self, step, state):
            return (tf.tanh(step * state),) * 2

    with tf.Graph().as_default(), switch_and_merge():
        net = Net(tmp_path)
        x = net.input(*X.shape, value=X)
        y, _ = graphs.v1.nn.dynamic_rnn(Cell(), x - tf.reduce_mean(x, 0), initial_state=net.weights(2, DEPTH))
        result = net.transform("optimize_for_inference", output_0=y)
    (tmp_path / "result.pb").write_bytes(result.graph.SerializeToString())
    assert onnx_ops(tmp_path / "result.pb", X, result.run()[0])["Scan"] == 1
