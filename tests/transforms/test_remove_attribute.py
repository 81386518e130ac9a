import pytest
import tensorflow as tf


@pytest.mark.parametrize(
    ("op_name", "kept"), [("", set()), (', op_name="*"', set()), (", op_name=Conv2D", {"BiasAdd"})]
)
def test_the_attribute_goes_from_the_chosen_ops(net, op_name, kept):
    y = tf.nn.bias_add(net.conv(net.image()), net.weights(4))
    result = net.transform(f"remove_attribute(attribute_name=data_format{op_name})", y)
    assert {node.op for node in result.graph.node if "data_format" in node.attr} == kept
    assert result.graph.node == result.original().graph.node


def test_even_the_value_of_a_large_constant_can_go(net):
    assert set(net.apply("remove_attribute(attribute_name=value)", y=net.weights(100_000))["w"].attr) == {"dtype"}


@pytest.mark.parametrize(
    ("parameters", "named"),
    [
        ("", "attribute_name"),
        ("attribute_name=a, attribute_name=b", "attribute_name"),
        ("attribute_name=a, op_name=Add, op_name=Mul", "op_name"),
    ],
)
def test_missing_and_repeated_parameters_are_refused(net, parameters, named):
    assert named in net.refusal(f"remove_attribute({parameters})", y=net.input(3), error=ValueError)
