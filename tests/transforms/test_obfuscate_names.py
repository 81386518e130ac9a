import string

import pytest
import tensorflow as tf

OBFUSCATE = "obfuscate_names"


def test_nodes_are_numbered_in_base_62_passing_over_listed_names(net):
    hidden = net.input(3, name="2")
    for _ in range(64):
        hidden = tf.tanh(hidden)
    result = net.transform(OBFUSCATE, y=hidden)
    digits = [digit for digit in string.digits + string.ascii_letters if digit not in "2y"]
    assert result.names() == ["2", *digits, "10", "11", "12", "13", "y"]
    result.assert_like_original()


def test_a_new_name_may_be_the_old_name_of_another_node(net):
    y = tf.exp(tf.tanh(net.input(3), name="1"), name="0")
    assert net.transform(OBFUSCATE, y=y).wiring()["1"] == ("Exp", "0")


@pytest.mark.parametrize("port", ["", ":0"])
def test_no_old_name_is_left(net, port):
    def add_traces(graph):
        graph.debug_info.name_to_trace_id["secret"] = 1
        graph.node[1].experimental_debug_info.original_node_names.append("secret")

    x = net.input(2, 4)
    with tf.control_dependencies([net.guard(x, name="secret_guard")]):
        tf.matmul(tf.tanh(x, name="secret_layer"), net.frozen(net.weights(4, 3, name="secret")), name="y")
    result = net.transform(OBFUSCATE, f"y{port}", inputs=[f"x{port}"], edit=add_traces)
    assert b"secret" not in result.graph.SerializeToString()


def test_a_node_listed_by_a_higher_port_keeps_its_name(net):
    top = tf.raw_ops.TopKV2(input=tf.exp(net.input(5)), k=2, name="top")
    assert net.transform(OBFUSCATE, top.indices, inputs=["x:0"]).names() == ["x", "0", "1", "top"]


def test_a_misspelt_output_is_refused(net):
    tf.exp(net.input(3), name="logits")
    assert "logitz" in net.refusal(OBFUSCATE, "logitz")


def test_frames_are_not_named_like_functional_loops(net):
    def functional(h):
        return tf.while_loop(lambda i, _: i < 2, lambda i, h: (i + 1, h * 0.5), (0, h))[1]

    result = net.transform("obfuscate_names", y=functional(net.loop(tf.tanh, net.input(3))))
    frames = {node.attr["frame_name"].s.decode() for node in result.graph.node if node.op == "Enter"}
    assert len(frames) == 1
    assert not frames & {"while/while_context", *(node.name for node in result.graph.node)}


@pytest.mark.parametrize("before", ["", "inline_partitionedcall "])
def test_no_name_is_left_in_functions_or_tables(net, before):
    @tf.function(autograph=False)
    def secret_step(secret_input):
        with tf.control_dependencies([tf.raw_ops.Assert(condition=True, data=[0], name="secret_check")]):
            return tf.tanh(secret_input, name="secret_layer")

    @tf.function(autograph=False)
    def secret_model(x):
        return tf.while_loop(lambda i, _: i < 2, lambda i, h: (i + 1, secret_step(h)), (0, x), name="secret_loop")[1]

    table = tf.raw_ops.MutableHashTableV2(key_dtype=tf.int64, value_dtype=tf.float32, shared_name="secret_table")
    found = tf.raw_ops.LookupTableFindV2(table_handle=table, keys=tf.constant(1, tf.int64), default_value=2.0)
    result = net.transform(before + OBFUSCATE, y=secret_model(net.input(3)) * found)
    assert result.graph.library.function
    assert b"secret" not in result.graph.SerializeToString()
