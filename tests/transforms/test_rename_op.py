import pytest


def test_only_the_op_type_changes(net):
    x = net.input(3)
    result = net.transform("rename_op(old_op_name=AddV2, new_op_name=Add)", x + x * x + x)
    assert result.ops() == {"Placeholder": 1, "Mul": 1, "Add": 2}
    assert result.graph.node == result.original().graph.node


def test_the_new_op_need_not_exist(net):
    assert (
        net.apply("rename_op(old_op_name=MatMul, new_op_name=Mine)", net.dense(net.input(2, 3)))["dense"].op == "Mine"
    )


def test_later_transforms_see_the_new_op(net):
    y = net.dense(net.input(2, 3)) + net.scale(4)
    assert net.apply("rename_op(old_op_name=AddV2, new_op_name=Mul) fold_batch_norms", y)["add"].op == "MatMul"


@pytest.mark.parametrize(
    ("parameters", "named"),
    [("old_op_name=A", "new_op_name"), ("old_op_name=A, old_op_name=B, new_op_name=C", "old_op_name")],
)
def test_missing_and_repeated_parameters_are_refused(net, parameters, named):
    assert named in net.refusal(f"rename_op({parameters})", y=net.input(3), error=ValueError)
