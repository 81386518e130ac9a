import pytest
import tensorflow as tf

from support.graphs import v1

IDENTITY = "remove_nodes(op=Identity)"


@pytest.mark.parametrize("ops", ["op=Identity, op=CheckNumerics", 'op="Identity|CheckNumerics"'])
def test_chains_disappear(net, ops):
    hidden = tf.identity(tf.debugging.check_numerics(tf.identity(tf.identity(net.input(3))), "bad"))
    result = net.transform(f"remove_nodes({ops})", tf.tanh(hidden, name="y"))
    assert result.wiring() == {"x": ("Placeholder",), "y": ("Tanh", "x")}
    result.assert_like_original()


def test_a_star_stands_for_every_op(net):
    y = tf.tanh(tf.stop_gradient(tf.identity(net.input(3))), name="y")
    assert net.transform('remove_nodes(op="*")', y).names() == ["x", "y"]


def test_readers_keep_the_port_and_control_edges_move_to_the_node(net):
    first, second = tf.unstack(net.input(2, 3), name="rows")
    with tf.control_dependencies([tf.identity(first)]):
        constant = tf.constant(1.0, name="one")
    result = net.transform(IDENTITY, tf.add(tf.identity(second), constant, name="y"))
    assert result["y"].input == ["rows:1", "one"]
    assert result["one"].input == ["^rows"]


def test_listed_nodes_stay_and_their_neighbours_go(net):
    fed = net.feed(tf.identity(tf.identity(net.input(3)), name="fed"))
    kept = tf.identity(tf.identity(fed), name="kept")
    result = net.transform(IDENTITY, "kept:0", y=tf.identity(kept), inputs=["x", "fed:0"])
    assert result.names() == ["x", "fed", "kept", "y"]


def test_constants_stay_tied_to_their_branch(net):
    # If both branches ran, Merge would take whichever came first: both flags are tried, so luck cannot pass.
    flags = [net.flag(True, "on"), net.flag(False, "off")]
    flags += [tf.logical_not(flag) for flag in flags]
    y = tf.stack([net.cond(flag, lambda: tf.constant(2.0), lambda: tf.constant(-3.0)) for flag in flags])
    result = net.transform(IDENTITY, y=y)
    assert result.run()[0].tolist() == [2.0, -3.0, -3.0, 2.0]


def test_constants_stay_inside_their_loop(net):
    y = net.loop(lambda h: tf.tanh(tf.identity(h * 2.0, name="inner") + 0.5), net.input(2, 4))
    result = net.transform("remove_nodes(op=Identity, op=CheckNumerics) fold_constants(ignore_errors=true)", y=y)
    assert "while/inner" not in result
    assert [step.error for step in result.report.steps] == [None, None]


def test_readers_inherit_control_inputs(net):
    x = net.input(3)
    with net.guarded(x):
        checked = tf.identity(x)
    result = net.transform(IDENTITY, tf.nn.relu(tf.identity(checked), name="y"))
    assert result["y"].input == ["x", "^guard"]


def test_max_inputs_admits_wider_nodes_and_keeps_what_is_still_used(net):
    x = net.input(3)
    total = tf.reduce_sum(x, name="total")
    y = tf.add(tf.raw_ops.Print(input=x, data=[total], first_n=0), total, name="y")
    assert net.transform("remove_nodes(op=Print)", y).unchanged()
    result = net.transform("remove_nodes(op=Print, max_inputs=2)", y)
    assert result.lacks("Print")
    assert result["y"].input == ["x", "total"]


def test_a_node_whose_higher_ports_are_read_stays(net):
    values, indices = tf.math.top_k(net.input(3), 3)
    assert net.transform("remove_nodes(op=TopKV2, max_inputs=2)", y=values, z=indices).declined()


@pytest.mark.parametrize("then", ["", "strip_unused_nodes"])
def test_an_op_without_outputs_goes_with_its_control_edges(net, then):
    x = net.input(2, 4)
    with net.guarded(x):
        hidden = tf.tanh(x, name="hidden")
    result = net.transform(f"remove_nodes(op=Assert) {then}", y=hidden)
    assert result.lacks("Assert")
    assert result["hidden"].input == ["x"]


def test_colocation_with_a_removed_node_is_dropped(net):
    hidden = tf.identity(tf.tanh(net.input(2, 4)), name="hidden")
    with v1.colocate_with(hidden):
        y = tf.square(hidden)
    assert b"hidden" not in net.transform(IDENTITY, y=y).graph.SerializeToString()


def test_op_is_required(net):
    assert "op" in net.refusal("remove_nodes", y=net.input(3), error=ValueError)
