import pytest
import tensorflow as tf


@pytest.mark.parametrize(("op_name", "moved"), [("", {"Conv2D", "BiasAdd"}), (", op_name=Conv2D", {"Conv2D"})])
def test_the_value_moves_on_the_chosen_ops(net, op_name, moved):
    y = tf.nn.bias_add(net.conv(net.image()), net.weights(4))
    result = net.transform(f"rename_attribute(old_attribute_name=data_format, new_attribute_name=_layout{op_name})", y)
    assert {node.op for node in result.graph.node if "_layout" in node.attr} == moved
    assert "data_format" not in result["conv"].attr
    assert result.graph.node == result.original().graph.node


def test_even_the_value_of_a_large_constant_can_move(net):
    result = net.apply("rename_attribute(old_attribute_name=value, new_attribute_name=kept)", y=net.weights(100_000))
    assert set(result["w"].attr) == {"dtype", "kept"}
    assert result["w"].attr["kept"] == result.before()["w"].attr["value"]


@pytest.mark.parametrize(
    ("parameters", "named"),
    [
        ("old_attribute_name=transpose_a, new_attribute_name=transpose_b", "transpose_b"),
        ("old_attribute_name=a, new_attribute_name=b, op_name=Add, op_name=Mul", "op_name"),
        ("old_attribute_name=a", "new_attribute_name"),
        ("new_attribute_name=b", "old_attribute_name"),
    ],
)
def test_a_name_in_use_and_bad_parameters_are_refused(net, parameters, named):
    assert named in net.refusal(f"rename_attribute({parameters})", net.dense(net.input(2, 3)), error=ValueError)
