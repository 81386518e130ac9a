import pytest
import tensorflow as tf

from support import graphs
from support.graphs import v1

INLINE = "inline_partitionedcall"
CALLS = ("PartitionedCall", "StatefulPartitionedCall")


def gate(h):
    return tf.multiply(h, tf.sigmoid(h, name="open"), name="gated")


def test_body_nodes_are_named_after_the_call(net):
    (difference,) = net.call(lambda a, b: tf.subtract(b, a, name="difference"), net.input(3), net.input(3))
    result = net.transform(INLINE, y=difference)
    assert result.wiring()["call/difference"] == ("Sub", "x_1", "x")
    assert result.graph.library == result.before().graph.library
    result.assert_like_original()


def test_two_calls_of_one_function_get_a_body_each(net):
    function = tf.function(gate, autograph=False)
    result = net.transform(INLINE, y=function(function(net.input(2, 4))))
    assert result.lacks(*CALLS)
    assert result.ops()["Sigmoid"] == 2


def test_references_are_resolved_through_the_signature_of_the_op(net):
    def body(values):
        return tf.raw_ops.TopKV2(input=values, k=2).indices, tf.unstack(values)[3], values

    x = net.input(5, dtype=tf.int32, value=[10, 50, 20, 40, 30])
    positions, fourth, same = net.call(body, x)
    assert net.transform(INLINE, a=positions, b=fourth, c=same).lacks(*CALLS)


def test_a_listed_call_can_still_be_fetched(net):
    x = net.input(3)
    net.call(tf.exp, x, name="one")
    net.call(lambda h: (tf.exp(h), tf.size(h)), x, name="two")
    result = net.transform(INLINE, "one", "two:0", "two:1")
    assert result["one"].op in ("Identity", "IdentityN")
    assert result["two"].op == "IdentityN"


def test_control_edges_to_from_and_inside_the_call_are_carried_over(net):
    def body(h):
        with tf.control_dependencies([tf.tanh(h, name="first")]):
            return tf.exp(h, name="second")

    x = net.input(3)
    with net.guarded(x):
        (called,) = net.call(body, x)
    with tf.control_dependencies([called.op]):
        after = tf.sin(x, name="after")
    result = net.transform(INLINE, after, y=called)
    assert result.waits_for("call/second", "call/first")
    assert result.waits_for("call/first", "guard")
    assert result.waits_for("after", "call/second")


def test_nested_calls_are_inlined(net):
    (y,) = net.call(lambda h: net.call(gate, h + 1.0, name="inner")[0], net.input(3), name="outer")
    result = net.transform(INLINE, y=y)
    assert result.lacks(*CALLS)
    assert "outer/inner/gated" in result


def test_a_function_called_by_name_is_inlined(net):
    def by_name(graph):
        call = graphs.node(graph, "call")
        call.op = call.attr["f"].func.name
        call.ClearField("attr")

    assert "call/gated" in net.transform(INLINE, y=net.call(gate, net.input(3))[0], edit=by_name)


def test_side_effects_keep_their_order(net):
    def write(handle, value):
        tf.raw_ops.AssignVariableOp(resource=handle, value=value, name="write")
        return value

    def add_and_read(handle, value):
        tf.raw_ops.AssignAddVariableOp(resource=handle, value=value, name="add")
        return tf.raw_ops.ReadVariableOp(resource=handle, dtype=tf.float32, name="read")

    handle, x = tf.raw_ops.VarHandleOp(dtype=tf.float32, shape=[3], shared_name="v"), net.input(3)
    (written,) = net.call(write, handle, x, op="StatefulPartitionedCall", name="first")
    (y,) = net.call(add_and_read, handle, written, op="StatefulPartitionedCall", name="second")
    result = net.transform(f"{INLINE} strip_unused_nodes", y=y)
    assert result.lacks(*CALLS)
    assert result.waits_for("second/add", "first/write")
    assert result.waits_for("second/read", "second/add")


def test_the_constants_of_a_body_stay_in_the_branch_of_the_call(net):
    def branch(value):
        return lambda: net.call(lambda _: tf.constant(value), x)[0]

    x = net.input(3)
    y = tf.stack([net.cond(net.flag(value), branch(2.0), branch(3.0)) for value in (True, False)])
    assert net.transform(INLINE, y=y).lacks(*CALLS)


def test_colocation_inside_a_body_follows_the_new_names(net):
    def body(h):
        first = tf.exp(h, name="first")
        with v1.colocate_with(first):
            return tf.tanh(first)

    assert net.transform(INLINE, y=net.call(body, net.input(3))[0]).lacks(*CALLS)


@pytest.mark.parametrize(
    "damage",
    [
        pytest.param(lambda graph: graphs.node(graph, "broken").attr.pop("f"), id="no_f"),
        pytest.param(lambda graph: graph.ClearField("library"), id="no_function"),
        pytest.param(lambda graph: graphs.node(graph, "broken").input.append("x"), id="extra_argument"),
    ],
)
def test_a_broken_call_is_refused_by_name(net, damage):
    assert "broken" in net.refusal(INLINE, y=net.call(gate, net.input(3), name="broken")[0], edit=damage)
