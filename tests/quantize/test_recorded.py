"""The rewrites against tf.contrib. data/ holds graphs of TensorFlow 1.15, and what it made of them and trained."""

import json
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf

from graph_transforms import quantize
from support.graphs import v1

DATA = Path(__file__).with_name("data")
REWRITTEN = sorted(path.parent.name for path in DATA.glob("*/train.meta"))
TRAINED = sorted(path.parent.name for path in DATA.glob("*/training.npz"))


@pytest.fixture(autouse=True)
def graph():
    with tf.Graph().as_default() as graph:
        yield graph


def variables():
    return {variable.op.name: variable for variable in v1.global_variables()}


@pytest.mark.parametrize("model", REWRITTEN)
@pytest.mark.parametrize(("meta", "rewrite"), [("train", "create_training_graph"), ("eval", "create_eval_graph")])
def test_quantizers_and_variables_are_those_of_the_original(graph, model, meta, rewrite, caplog):
    expected = json.loads((DATA / model / "expected.json").read_text())[f"{meta}.meta"][rewrite]
    v1.train.import_meta_graph(str(DATA / model / f"{meta}.meta"))
    old, trainable = set(variables()), v1.trainable_variables()

    assert getattr(quantize, rewrite)() is None

    found = {
        op.name: {
            "input": op.inputs[0].name,
            "num_bits": op.get_attr("num_bits"),
            "narrow_range": op.get_attr("narrow_range"),
            "consumers": sorted(reader.name for reader in op.outputs[0].consumers()),
        }
        for op in graph.get_operations()
        if op.type == "FakeQuantWithMinMaxVars"
    }
    assert found == expected["fake_quant"]
    assert sorted(set(variables()) - old) == expected["new_variables"]
    assert v1.trainable_variables() == trainable
    assert {op.name for op in graph.get_operations()} >= set(expected["folded"])

    size = len(graph.get_operations())
    getattr(quantize, rewrite)()
    assert len(graph.get_operations()) == size
    assert "stay in float" not in caplog.text


@pytest.mark.parametrize("model", TRAINED)
def test_a_checkpoint_of_the_original_gives_the_same_outputs(model):
    v1.train.import_meta_graph(str(DATA / model / "eval.meta"))
    quantize.create_eval_graph()
    recorded = np.load(DATA / model / "io.npz")
    with v1.Session() as session:
        v1.train.Saver().restore(session, str(DATA / model / "trained.ckpt"))
        found = session.run("softmax:0", {"input:0": recorded["in:input"]})
    np.testing.assert_allclose(found, recorded["out:softmax"], atol=1e-6)


@pytest.mark.parametrize("model", TRAINED)
@pytest.mark.parametrize(("suffix", "delays"), [("", {}), ("_delayed", {"quant_delay": 4, "freeze_bn_delay": 8})])
def test_training_takes_the_steps_of_the_original(graph, model, suffix, delays):
    recorded = np.load(DATA / model / "training.npz")
    v1.train.import_meta_graph(str(DATA / model / "train.meta"))
    quantize.experimental_create_training_graph(**delays)
    loss = graph.get_tensor_by_name("loss:0")
    optimizer = v1.train.GradientDescentOptimizer(0.05)
    gradients = optimizer.compute_gradients(loss)
    with tf.control_dependencies([loss, *(each for each, _ in gradients), *v1.get_collection(v1.GraphKeys.UPDATE_OPS)]):
        step = optimizer.apply_gradients(gradients)

    with v1.Session() as session:
        session.run(v1.global_variables_initializer())
        for name, variable in variables().items():
            if f"init:{name}" in recorded:
                session.run(variable.initializer, {variable.initializer.inputs[1]: recorded[f"init:{name}"]})
        batches = zip(recorded["input"], recorded["labels"], strict=True)
        losses = [session.run([loss, step], {"input:0": x, "labels:0": y})[0] for x, y in batches]
        final = session.run(variables())

    np.testing.assert_allclose(losses, recorded[f"loss{suffix}"], atol=1e-4)
    assert {f"final{suffix}:{name}" for name in final} == {key for key in recorded if key.startswith(f"final{suffix}:")}
    for name, value in final.items():
        np.testing.assert_allclose(value, recorded[f"final{suffix}:{name}"], atol=1e-3, err_msg=name)


@pytest.mark.parametrize("meta", ["adadelta", "rmsprop", "scoped_gradients"])
def test_a_graph_with_an_optimizer_is_refused(meta):
    v1.train.import_meta_graph(str(DATA / "gradients_summaries" / f"{meta}.meta"))
    with pytest.raises(ValueError, match=r"Training op found in graph: .*\(Apply"):
        quantize.create_training_graph()
