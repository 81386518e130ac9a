import pytest
import tensorflow as tf


def printed(result):
    return {name.removesuffix("__print__") for name in result.names() if result[name].op == "Print"}


def test_a_print_follows_each_node_that_is_read(net):
    first, _, third = tf.unstack(net.input(3, 2), name="rows")
    result = net.transform("insert_logging(first_n=0, summarize=7, op=Placeholder, op=Exp)", tf.exp(first + third))
    assert printed(result) == {"x"}
    assert result["rows"].input == ["x__print__"]
    assert [result["x__print__"].attr[name].i for name in ("first_n", "summarize")] == [0, 7]
    result.assert_like_original()


@pytest.mark.parametrize(
    ("selection", "expected"),
    [
        ("", {"x", "a/exp", "a/tanh", "b/exp"}),
        ("op=Exp", {"a/exp", "b/exp"}),
        ("prefix=a/, prefix=x", {"x", "a/exp", "a/tanh"}),
        ("op=Exp, prefix=a", {"a/exp"}),
    ],
)
def test_a_node_must_satisfy_each_list(net, selection, expected):
    y = tf.exp(tf.tanh(tf.exp(net.input(2), name="a/exp"), name="a/tanh"), name="b/exp")
    result = net.transform(f"insert_logging({selection})", y=y)
    assert printed(result) == expected
    result.assert_like_original()
    assert all(dict(node.attr) == dict(result[node.name].attr) for node in result.original().graph.node)


@pytest.mark.parametrize(
    ("parameters", "start"),
    [("", ""), ('message="seen:"', "seen:"), ("show_op=true, show_name=1, message=m", ";Unpack;;rows__print__;m")],
)
def test_the_line_holds_the_message_and_the_ports_that_are_read(net, capfd, parameters, start):
    first, _, third = tf.unstack(net.input(3, 2, value=[[1, 2], [3, 4], [5, 6]]), name="rows")
    net.transform(f"insert_logging(op=Unpack {parameters})", y=third + first)
    assert f"{start}[1 2][5 6]" in capfd.readouterr().err.splitlines()


def test_the_type_list_matches_the_ports_that_are_read(net):
    x = net.input(4)
    outputs = tf.exp(tf.split(x, 2)[0]), tf.negative(tf.math.top_k(x, 2).indices)
    result = net.transform("insert_logging(op=Split, op=TopKV2, first_n=0)", *outputs)
    assert result["split__print__"].attr["U"].list.type == [tf.float32]
    assert result["TopKV2__print__"].attr["U"].list.type == [tf.int32]


def test_a_node_without_outputs_is_skipped(net):
    x = net.input(3)
    with net.guarded(x):
        y = tf.exp(x)
    assert net.transform("insert_logging(op=Assert)", y).unchanged()


def test_loops_and_conditionals_still_run_with_everything_logged(net):
    x = net.input(3)
    y = net.loop(lambda h: h * 2.0, net.cond(net.flag(True), lambda: x + 1.0, lambda: x))
    result = net.transform("insert_logging(first_n=0)", y=y)
    assert "while/mul" in printed(result)
    assert "NextIteration" not in {result[name].op for name in printed(result)}
