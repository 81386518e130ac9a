import pytest
import tensorflow as tf

from support import graphs
from support.graphs import v1
from support.net import CPU

MERGE = "merge_duplicate_nodes"


def test_the_first_of_each_kind_survives_until_nothing_changes(net):
    def wait(graph):  # tf.control_dependencies would mark tanh1 with an attribute, and so make it differ.
        graphs.node(graph, "waiting").input.append("^tanh1")

    x = net.input(3)
    first, second = (tf.tanh(tf.add(x, tf.constant(2.0, name=f"c{i}"), f"sum{i}"), f"tanh{i}") for i in range(2))
    result = net.transform(MERGE, tf.add_n([second, first, tf.exp(x, name="waiting")], name="y"), edit=wait)
    assert set(result.names()) == {"x", "c0", "sum0", "tanh0", "waiting", "y"}
    assert result["waiting"].input == ["x", "^tanh0"]


def test_one_round_of_merging_agrees_with_the_original(net):
    # In later rounds the original's survivor depends on its hash order.
    x = net.input(3)
    result = net.transform(MERGE, y=tf.exp(x) * tf.constant(2.0) + tf.exp(x) / tf.constant(2.0))
    assert (result.ops()["Exp"], result.ops()["Const"]) == (1, 1)
    result.assert_like_original()


def test_the_survivor_is_first_in_graph_order_not_in_execution_order(net):
    x = net.input(3)
    y = tf.add(tf.exp(x, name="a"), tf.exp(x, name="b"), name="y")
    assert net.transform(MERGE, y, edit=lambda graph: graph.node.reverse())["y"].input == ["b", "b"]


def test_port_zero_may_be_spelt_out(net):
    def respell(graph):
        graphs.node(graph, "b").input[0] = "x:0"

    x = net.input(3)
    assert "b" not in net.transform(MERGE, y=tf.exp(x, name="a") + tf.exp(x, name="b"), edit=respell)


def under(context, build):
    with context:
        return build()


@pytest.mark.parametrize(
    "pair",
    [
        pytest.param(lambda net, x: (x - x[0], x[0] - x), id="order"),
        pytest.param(lambda net, x: [tf.exp(row) for row in tf.unstack(x)], id="port"),
        pytest.param(lambda net, x: (tf.nn.leaky_relu(x, 0.1), tf.nn.leaky_relu(x, 0.2)), id="attribute"),
        pytest.param(lambda net, x: (tf.exp(x), under(tf.device(CPU), lambda: tf.exp(x))), id="device"),
        pytest.param(lambda net, x: (tf.exp(x), under(net.guarded(x), lambda: tf.exp(x))), id="control"),
        pytest.param(lambda net, x: (tf.constant(0.0), tf.constant(-0.0)), id="signed_zero"),
        pytest.param(lambda net, x: (net.weights(2048), net.weights(2048)), id="large_values"),
        pytest.param(
            lambda net, x: [tf.raw_ops.RandomUniform(shape=[2], dtype=x.dtype, seed=1) for _ in "ab"], id="stateful"
        ),
    ],
)
def test_nodes_that_differ_stay_apart(net, pair):
    a, b = pair(net, net.input(2, 3))
    result = net.transform(MERGE, tf.subtract(a, b, name="y"))
    assert result["y"] == result.before()["y"]


def test_equal_large_constants_are_stored_once(net):
    values = net.random(2048)
    assert net.transform(MERGE, y=net.input(2048) * tf.constant(values) + tf.constant(values)).ops()["Const"] == 1


@pytest.mark.parametrize("inputs", [["a", "b"], ["a:0", "b:0"], ["a"], []])
def test_placeholders_are_never_merged(net, inputs):
    tf.subtract(net.input(2, 4, name="a"), 2.0 * net.input(2, 4, name="b"), name="y")
    assert net.transform(MERGE, "y:0", inputs=inputs).unchanged()


def test_listed_tensors_are_never_merged(net):
    x, fed, fixed = net.input(3), net.feed(tf.constant(1.0, name="fed"), 5.0), tf.constant(1.0)
    outputs = [tf.exp(x).name, tf.exp(x).name, x * fed + fixed]
    assert net.transform(MERGE, *outputs, inputs=["x", "fed:0"]).unchanged()


def test_attribute_names_are_compared(net):
    x, w = net.input(3, 3), net.weights(3, 3)
    y = tf.matmul(x, w, transpose_a=True) - tf.matmul(x, w, transpose_b=True)
    assert net.transform(MERGE, y=y, edit=graphs.without_defaults).unchanged()


def test_colocation_does_not_name_a_merged_node(net):
    x = net.input(3)
    first, second = tf.exp(x, name="first"), tf.exp(x, name="second")
    with v1.colocate_with(second):
        y = first + second
    assert b"second" not in net.transform(MERGE, y=y).graph.SerializeToString()


def test_equal_constants_of_two_loops_stay_in_their_own(net):
    y = net.loop(lambda h: h * 2.0 + 2.0, net.loop(lambda h: h * 2.0, net.input(3)))
    result = net.transform(MERGE, y=y)
    assert result.ops()["Const"] < result.before().ops()["Const"]
