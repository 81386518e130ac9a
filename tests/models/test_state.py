"""A variable that the outputs both update and depend on stays a variable. Every other one is frozen."""

import contextlib

import numpy as np
import pytest
import tensorflow as tf

from graph_transforms import transform_file
from models import saving
from models.saving import checkpoint, frozen, resaved, v2_saved_model, variable
from support import graphs
from support.graphs import v1
from support.net import switch_and_merge

# A function, and so a v2 loop or branch, cannot update a reference variable.
UPDATES = pytest.mark.parametrize(
    ("flow", "resource"),
    [(switch_and_merge, False), (switch_and_merge, True), (contextlib.nullcontext, True)],
    ids=["v1-reference", "v1-resource", "v2"],
)
PLACES = {
    "graph": lambda step, x: step(x),
    "loop": lambda step, x: v1.while_loop(
        lambda i, _: i < 2, lambda i, h: (i + 1, step(h)), (0, x), parallel_iterations=1
    )[1],
    "branch": lambda step, x: v1.cond(tf.reduce_sum(x * x) > 0, lambda: step(x), lambda: x),
}
X = np.float32([1, -2])
SPEC = tf.TensorSpec([2], name="x")


def variables_of(graph):
    return [node.name for node in graph.node if node.op in ("VariableV2", "VarHandleOp")]


def three_calls(result, feeds):
    with graphs.session(graphs.load(result.graph)) as session:
        session.run(list(result.report.initializers))
        return [session.run("y:0", feeds) for _ in range(3)]


def served(folder, *keys):
    with tf.__internal__.eager_context.eager_mode():
        model = tf.saved_model.load(str(folder))
        return [model.signatures[key](x=tf.constant(X))["y"].numpy() for key in keys]


@UPDATES
@pytest.mark.parametrize("place", PLACES)
def test_state_starts_from_its_saved_value(net, place, flow, resource):
    total, gain = (variable(4, name=name, resource=resource) for name in ("total", "gain"))
    with flow():
        y = PLACES[place](lambda h: tf.tanh(v1.assign_add(total, h * gain)), net.input(4))
    saved = checkpoint(net, y)
    with graphs.session() as session:
        v1.train.Saver().restore(session, tf.train.latest_checkpoint(saved.path))
        expected = [session.run(y, net.feeds) for _ in range(3)]
    result = frozen(saved.path, outputs="y", verify=True)
    assert (variables_of(result.graph), result.report.verification.status) == (["total"], "passed")
    assert any("'total'" in note and "stays a variable" in note for note in result.report.notes)
    graphs.assert_close(expected, three_calls(result, net.feeds))

    again = frozen((saved.path.parent / "frozen.pb").rename(net.folder / "first.pb"), outputs="y")
    graphs.assert_close(expected, three_calls(again, net.feeds))


@UPDATES
@pytest.mark.parametrize("place", PLACES)
def test_an_update_that_no_output_depends_on_is_dropped_and_announced(net, place, flow, resource):
    mean, w = variable(4, name="mean", resource=resource), variable(4, resource=resource)

    def step(h):
        with tf.control_dependencies([v1.assign(mean, 0.9 * mean + 0.1 * h)]):
            return h * w

    with flow():
        result = checkpoint(net, PLACES[place](step, net.input(4))).freeze("optimize_for_inference")
    assert not result.report.initializers
    assert any("'mean'" in note and "dropped" in note for note in result.report.notes)


def test_state_that_only_steers_or_feeds_other_state_is_kept(tmp_path):
    calls, step, total = tf.Variable(0), tf.Variable(1.0), tf.Variable(0.0)

    def serve(x):
        total.assign_add(step.assign_add(1.0))
        return {"y": tf.cond(calls.assign_add(1) > 1, lambda: x * total, lambda: x)}

    path = v2_saved_model(tmp_path, serve, SPEC, calls=calls, step=step, total=total)
    graphs.assert_close([X, X * 5, X * 9], served(resaved(path), *["serving_default"] * 3))


def test_signatures_share_their_state(tmp_path):
    (module := tf.Module()).total = tf.Variable([10.0, 10.0])

    def reset(x):
        module.total.assign(x)
        return {"y": x}

    functions = {"add": lambda x: {"y": module.total.assign_add(x)}, "reset": reset}
    signatures = {key: tf.function(f, autograph=False).get_concrete_function(SPEC) for key, f in functions.items()}
    tf.saved_model.save(module, str(tmp_path / "saved"), signatures)
    folder = resaved(tmp_path / "saved")
    for model in (folder, resaved(folder, "again")):
        graphs.assert_close([10 + X, 10 + 2 * X, X, 2 * X], served(model, "add", "add", "reset", "add"))


@UPDATES
@pytest.mark.parametrize("fold", ["optimize_for_inference", "fold_constants"])
def test_state_is_frozen_and_folded_once_freeze_inputs_kills_its_update(net, flow, resource, fold):
    mean, x = variable(4, name="moving_mean", resource=resource), net.input(2, 4)

    def train():
        with tf.control_dependencies([v1.assign(mean, tf.reduce_mean(x, 0))]):
            return x - mean.read_value()

    with flow():
        saved = checkpoint(net, v1.cond(net.flag(False, "training"), train, lambda: x - tf.exp(mean)))
    assert any("moving_mean" in note and "freeze_inputs" in note for note in frozen(saved.path).report.notes)
    del saved.feeds["training:0"]
    result = saved.freeze(f"freeze_inputs(name=training, value=false) {fold}")
    assert result.lacks("Exp")
    assert not result.report.initializers


@pytest.mark.parametrize("resource", [False, True], ids=["reference", "resource"])
@pytest.mark.parametrize(("main_op", "stays"), [("overwrites", False), ("copies", False), ("doubles", True)])
def test_a_main_op_runs_after_the_variables_are_restored(net, resource, main_op, stays):
    w, other = (
        v1.Variable(value, name=name, use_resource=resource, trainable=False)
        for name, value in [("w", 3.0), ("other", 7.0)]
    )
    value, expected = {"overwrites": (tf.constant(5.0), 5), "copies": (other + 1.0, 8), "doubles": (w * 2.0, 6)}[
        main_op
    ]
    path = saving.v1_saved_model(net, net.input(2, value=X) * w, main_op=tf.group(w.assign(value))).path
    saving.assert_serves(resaved(path), {"x": X}, {"y": X * expected})
    result = frozen(path)
    graphs.assert_close([X * expected] * 3, three_calls(result, net.feeds))
    assert variables_of(result.graph) == ["w"] * stays


def test_a_graph_file_keeps_the_initialiser_of_its_state(net):
    total = v1.Variable(X, name="total")
    tf.identity(v1.assign_add(total, net.input(2, value=X)), name="y")
    graphs.assert_close([2 * X, 3 * X, 4 * X], three_calls(frozen(net.save(), outputs="y"), net.feeds))


DATASETS = {
    "map": lambda rows, w: rows.map(lambda row: row * w),
    "filter": lambda rows, w: rows.filter(lambda row: row < w),
    "scan": lambda rows, w: rows.scan(0.0, lambda total, row: (total + row, total * w)),
    "group_by_window": lambda rows, w: rows.group_by_window(
        lambda row: tf.cast(row > w, tf.int64), lambda _, group: group.map(lambda row: row + w), 2
    ),
}


@pytest.mark.parametrize("kind", DATASETS)
def test_a_variable_that_a_dataset_captures_is_frozen(tmp_path, kind):
    w = tf.Variable(0.5)

    def serve(x):
        rows = DATASETS[kind](tf.data.Dataset.from_tensor_slices(x), w)
        return {"y": rows.reduce(1.0, lambda total, row: total * w + row)}

    path = v2_saved_model(tmp_path, serve, SPEC, w=w)
    transform_file(path, tmp_path / "out", output_format="saved_model")
    assert not variables_of(saving.meta_graph(tmp_path / "out").graph_def)
    graphs.assert_close(served(path, "serving_default"), served(tmp_path / "out", "serving_default"))


@pytest.mark.parametrize("resource", [False, True], ids=["reference", "resource"])
def test_state_that_the_checkpoint_leaves_out_starts_from_its_initial_value(net, resource):
    total = variable(2, name="total", resource=resource, collections=[v1.GraphKeys.LOCAL_VARIABLES], trainable=False)
    saved = checkpoint(net, v1.assign_add(total, net.input(2) * variable(2, resource=resource)))
    for result in (frozen(saved.path), frozen(net.save(), input_checkpoint=saved.path)):
        assert (result.report.outputs, result.report.verification.status) == (["y"], "passed")
        graphs.assert_close([saved.expected * calls for calls in (1, 2, 3)], three_calls(result, net.feeds))
