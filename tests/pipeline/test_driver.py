import pytest
import tensorflow as tf

from support import graphs
from support.graphs import v1

FAILING = "rename_node(old_node_name=ghost, new_node_name=other{})"


def test_transforms_run_left_to_right_and_are_reported(net):
    y = net.conv(net.image(), tf.identity(net.weights(3, 3, 2, 4))) * net.scale(4)
    result = net.transform("fold_old_batch_norms remove_nodes(op=Identity) fold_batch_norms", y)
    report = result.report
    assert [(step.name, step.edits > 0, step.error) for step in report.steps] == [
        ("fold_old_batch_norms", False, None),
        ("remove_nodes", True, None),
        ("fold_batch_norms", True, None),
    ]
    for stats, graph in ((report.before, result.before()), (report.after, result)):
        assert (stats.nodes, stats.bytes, stats.ops) == (len(graph.names()), graph.graph.ByteSize(), graph.ops())


def test_a_declined_rewrite_is_reported_once_with_its_node_and_reason(net):
    y = tf.multiply(net.conv(net.image()), net.scale(8, 8, 1), name="masked")
    (declined,) = net.transform("fold_batch_norms", y).report.declined
    assert (declined.transform, declined.node) == ("fold_batch_norms", "masked")
    assert declined.reason


@pytest.mark.parametrize("parameter", ["", ", ignore_errors=false", ", ignore_errors=FALSE"])
def test_a_failure_names_its_transform(net, parameter):
    message = net.refusal(f"remove_device {FAILING.format(parameter)}", y=net.input(3))
    assert "rename_node" in message
    assert "ghost" in message


@pytest.mark.parametrize("spelling", ["true", "True", "TRUE"])
def test_an_ignored_failure_is_reported_and_the_run_goes_on(net, spelling):
    transforms = FAILING.format(f", ignore_errors={spelling}") + " remove_nodes(op=Identity)"
    result = net.transform(transforms, y=tf.identity(net.input(3)))
    assert result.names() == ["x", "y"]
    assert "ghost" in result.report.steps[0].error


@pytest.mark.parametrize(
    "transform", ["rename_attribute(old_attribute_name=T, new_attribute_name=N,", "inline_partitionedcall("]
)
def test_an_ignored_failure_halfway_leaves_the_graph_as_it_was(net, transform):
    def damage(graph):
        graphs.node(graph, "middle").attr["f"].func.name = "missing"

    (first,) = net.call(tf.exp, tf.tanh(net.input(3)))
    (middle,) = net.call(tf.exp, tf.add_n([first, first]), name="middle")
    result = net.apply(f"{transform} ignore_errors=true)", y=net.call(tf.exp, middle)[0], edit=damage)
    assert result.report.steps[0].error
    assert result.graph == result.before().graph


@pytest.mark.parametrize(
    ("transforms", "names"),
    [
        ("fold_constant", ["fold_constant", "fold_constants"]),
        ("fold_batchnorms(ignore_errors=true)", ["fold_batchnorms", "fold_batch_norms"]),
        ("round_weights(num_step=4)", ["round_weights", "num_step", "num_steps"]),
        ("quantize_weights(minimum_sise=4, ignore_errors=true)", ["minimum_sise", "minimum_size"]),
    ],
)
def test_unknown_transforms_and_parameters_are_refused_before_any_work(net, transforms, names):
    message = net.refusal(f"{FAILING.format('')} {transforms}", y=net.input(3), error=ValueError)
    assert [name for name in names if name in message] == names


@pytest.mark.parametrize(
    ("inputs", "output", "names"),
    [
        (["imagez"], "logits", ["imagez", "images"]),
        (["images"], "logitz:0", ["logitz", "logits"]),
        (["images"], "logits:first", ["logits:first"]),
    ],
)
def test_an_unknown_name_is_refused_with_the_nearest(net, inputs, output, names):
    tf.exp(net.input(3, name="images"), name="logits")
    message = net.refusal("remove_device(ignore_errors=true)", output, inputs=inputs)
    assert [name for name in names if name in message] == names


def test_names_are_trimmed_and_empty_ones_ignored(net):
    tf.exp(net.input(3) + net.input(3), name="y")
    tf.exp(1.0)
    result = net.apply("strip_unused_nodes", "", " y:0 ", "\n", inputs=[" x", "", "x_1\t"])
    assert result.names() == ["x", "x_1", "add", "y"]


@pytest.mark.parametrize("transform", ["fold_constants", "strip_unused_nodes", "obfuscate_names"])
def test_without_inputs_every_placeholder_is_one(net, transform):
    gain = v1.placeholder_with_default(2.0, [], name="gain")
    result = net.transform(transform, y=net.input(3) * tf.exp(gain), inputs=[])
    assert sorted(result.report.inputs) == ["gain", "x"]
    graphs.assert_close([net.feeds["x:0"]], result.run(feeds={"gain:0": 0.0}))


def test_without_outputs_they_are_the_nodes_that_nothing_reads(net):
    x = net.input(3)
    tf.exp(x, name="first"), tf.tanh(x, name="second"), tf.constant(1.0), tf.no_op()
    result = net.apply("strip_unused_nodes")
    assert result.report.outputs == ["first", "second"]
    assert result.names() == ["x", "first", "second"]


@pytest.mark.parametrize("edge", ["ghost", "ghost:1", "^ghost"])
@pytest.mark.parametrize("transform", ["remove_device", "obfuscate_names(ignore_errors=true)"])
def test_an_edge_from_a_missing_node_is_refused_by_name(net, transform, edge):
    def damage(graph):
        graphs.node(graph, "reader").input.append(edge)

    message = net.refusal(transform, reader=net.input(2), edit=damage)
    assert "ghost" in message
    assert "reader" in message


def test_a_duplicate_name_is_refused(net):
    y = tf.exp(net.input(2), name="twice")
    assert "twice" in net.refusal("remove_device", y=y, edit=lambda graph: graph.node.append(y.op.node_def))
