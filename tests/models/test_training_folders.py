"""Checkpoints and graph files as training leaves them."""

import numpy as np
import pytest
import tensorflow as tf

from graph_transforms import summarize, transform_file
from models import saving
from models.saving import checkpoint, frozen, refusal, variable
from support import graphs
from support.graphs import v1
from support.net import switch_and_merge

KINDS = pytest.mark.parametrize("resource", [False, True], ids=["reference", "resource"])


def assert_freezes(path, expected, feeds, **options):
    result = frozen(path, outputs="y", verify=True, **options)
    assert result.report.verification.status == "passed", result.report.verification.reason
    assert saving.all_ops(result.graph).isdisjoint(saving.VARIABLES)
    graphs.assert_close([expected], result.run(*result.report.initializers, "y", feeds=feeds))


@KINDS
@pytest.mark.parametrize("has_saver", [False, True])
@pytest.mark.parametrize("axis", [0, 1])
def test_a_graph_file_gets_its_weights_from_a_checkpoint(net, resource, has_saver, axis):
    w = variable(5, 7, resource=resource, partitioner=v1.fixed_size_partitioner(3, axis))
    y = tf.add(tf.matmul(net.input(2, 5), w), variable(7, name="b", resource=resource), name="y")
    bare = net.save("bare.pb")
    saved = checkpoint(net, y)
    next(saved.path.glob("*.meta")).unlink()
    assert "--input_checkpoint" in refusal(saved.path)
    assert_freezes(net.save() if has_saver else bare, saved.expected, saved.feeds, input_checkpoint=saved.path)


def test_the_saver_of_a_graph_file_says_which_entry_a_variable_gets_and_its_tables_stay(net):
    table = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer([0], [2.0]), 1.0)
    y = net.input(4) * variable(4) * table.lookup(tf.constant(0))
    saved = checkpoint(net, y, lambda: v1.train.Saver({"renamed": v1.trainable_variables()[0]}))
    assert_freezes(net.save(), saved.expected, saved.feeds, input_checkpoint=saved.path / "model.ckpt-7")


@KINDS
def test_a_graph_file_without_its_weights_is_refused_only_if_it_is_to_be_deployed(net, resource):
    saved = checkpoint(net, net.input(4) * variable(4, resource=resource))
    path = net.save()
    for options in ({}, {"transforms": "sort_by_execution_order", "output_format": "saved_model"}):
        assert all(word in refusal(path, outputs="y", **options) for word in ("'w'", "--input_checkpoint"))
    assert "w" in frozen(path, outputs="y", transforms="strip_unused_nodes")
    assert "nowhere" in refusal(path, input_checkpoint=net.folder / "nowhere")
    tf.add(net.input(4), variable(4, name="later"), name="z")
    assert "'later'" in refusal(net.save(), outputs="z", input_checkpoint=saved.path)
    index = saved.path / "model.ckpt-7.index"
    with pytest.raises(ValueError, match="destroy"):
        transform_file(path, index, outputs="y", input_checkpoint=saved.path)


@KINDS
def test_a_saver_may_reshape_what_it_reads(net, resource):
    checkpoint(net, net.input(2, 3) @ variable(3, 2, resource=resource), lambda: v1.train.Saver(reshape=True)).freeze()


@KINDS
@pytest.mark.parametrize("scope", ["", "train"])
def test_moving_averages_take_the_place_of_the_weights_that_have_one(net, resource, scope):
    w, b = variable(4, resource=resource), variable(4, name="b", resource=resource)
    x = net.input(4)
    tf.add(x * w, b, name="y")
    inference = net.save()
    with v1.variable_scope(scope), switch_and_merge():
        (averages := tf.train.ExponentialMovingAverage(0.5)).apply([w])
    with saving.trained(net) as session:
        averages.average(w).load(np.full(4, 3), session)
        prefix = v1.train.Saver().save(session, str(net.folder / "run/model"))
        expected = session.run(x * 3 + b, net.feeds)
    assert_freezes(net.folder / "run", expected, net.feeds, moving_averages=True)
    assert_freezes(inference, expected, net.feeds, moving_averages=True, input_checkpoint=prefix)


def test_moving_averages_are_refused_where_no_weight_has_one(net):
    variable(name="loss/ExponentialMovingAverage")
    assert "no moving averages" in refusal(checkpoint(net, net.input(4) * variable(4)).path, moving_averages=True)
    assert "--input_checkpoint" in refusal(net.save(), moving_averages=True)


def classification(x, labels, logits):
    tf.reduce_mean(tf.cast(tf.equal(tf.argmax(logits, 1), labels), tf.float32), name="accuracy")
    return v1.losses.sparse_softmax_cross_entropy(labels, logits)


LOSSES = {
    "classification": classification,
    "regression": lambda x, labels, logits: tf.reduce_mean(tf.square(logits[:, 0] - tf.cast(labels, tf.float32))),
    "reconstruction": lambda x, labels, logits: tf.reduce_mean(tf.square(logits - x)),
}


@KINDS
@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("source", ["placeholders", "iterator"])
def test_nothing_that_trains_is_taken_for_an_output(net, resource, loss, source):
    if source == "iterator":
        data = tf.data.Dataset.from_tensor_slices((net.random(6, 4), np.arange(6) % 4)).batch(2)
        x, labels = v1.data.make_initializable_iterator(data).get_next("x")
    else:
        x, labels = v1.placeholder(tf.float32, [None, 4], "x"), v1.placeholder(tf.int64, [None], "labels")
    w = variable(4, 4, resource=resource)
    logits = tf.matmul(x, w)
    tf.sigmoid(logits, name="y")
    total = LOSSES[loss](x, labels, logits) + tf.nn.l2_loss(w)
    v1.summary.merge([v1.summary.scalar("loss", total), v1.summary.histogram("w", w)])
    with v1.name_scope("train"):
        v1.train.AdamOptimizer().minimize(total, v1.train.get_or_create_global_step())
    with saving.trained(net) as session:
        v1.train.Saver().save(session, str(net.folder / "run/model"))
    # The class that the accuracy compares with its labels is read, so it is not an end.
    result = frozen(net.folder / "run")
    assert (result.report.inputs, result.report.outputs, result["x"].op) == (["x"], ["y"], "Placeholder")
    for model in (net.folder / "run", net.save()):
        summary = summarize(model)
        assert [output.name for output in summary.outputs] == ["y"]
        assert [each.name for each in summary.inputs] == ["x"]


def test_a_model_that_only_its_loss_reads_ends_in_its_logits(net):
    logits = tf.matmul(net.input(None, 4), variable(4, 3), name="logits")
    loss = v1.losses.sparse_softmax_cross_entropy(v1.placeholder(tf.int32, [None]), logits)
    v1.train.AdamOptimizer().minimize(loss)
    with saving.trained(net) as session:
        v1.train.Saver().save(session, str(net.folder / "run/model"))
    assert frozen(net.folder / "run").report.outputs == ["logits"]


@pytest.mark.parametrize("transforms", ["optimize_for_inference", "strip_unused_nodes"])
@pytest.mark.parametrize("inputs", ["batch", "features=batch:0"])
def test_a_cut_at_an_iterator_leaves_no_pipeline(net, transforms, inputs):
    data = tf.data.Dataset.from_tensor_slices((net.random(6, 4), net.random(6, 4))).map(lambda a, b: (a, -b)).batch(2)
    features, labels = v1.data.make_initializable_iterator(data).get_next("batch")
    tf.reduce_mean(tf.tanh(features, name="y") - labels)
    result = frozen(net.save(), inputs=inputs, outputs="y", transforms=transforms)
    assert (result.ops(), len(result.graph.library.function)) == ({"Placeholder": 1, "Tanh": 1}, 0)


def test_a_pipeline_that_stays_is_warned_of(net):
    batch = v1.data.make_initializable_iterator(tf.data.Dataset.range(3)).get_next("batch")
    tf.negative(batch, name="y")
    assert any(
        "'batch'" in warning and "--inputs" in warning for warning in frozen(net.save(), outputs="y").report.warnings
    )
