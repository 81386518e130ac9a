"""Transforms and rules that are Python functions."""

from pathlib import Path
from typing import Annotated, Literal

import numpy as np
import pytest
import tensorflow as tf

import graph_transforms
from graph_transforms import load, rule, transform
from models.saving import all_ops
from support import graphs


@pytest.fixture
def calls():
    """Declares the rule uncap_tanh, and lists the nodes that it is tried on."""
    seen = []

    @rule(op="Minimum")
    def uncap_tanh(node, rw):
        seen.append(node.name)
        tanh, limit = node.inputs
        if tanh.node.op != "Tanh":
            return
        if not limit.is_scalar(1):
            return rw.decline(node, "its limit is not 1")
        rw.replace(node, rw.add("Tanh", tanh.node.inputs[0]))

    return seen


def capped(x, limit=1.0, name=None):
    return tf.minimum(tf.tanh(x, name="tanh"), limit, name=name)


@pytest.mark.parametrize("transforms", ["uncap_tanh", "optimize_for_inference"])
def test_a_rule_rewrites_counts_and_explains(net, calls, transforms):
    x = net.input(4)
    result = net.transform(transforms, y=capped(capped(x)) + capped(-x, 0.5, name="half"))
    assert [node.name for node in result.graph.node if node.op == "Minimum"] == ["half"]
    assert result.report.steps[0].rules["uncap_tanh"] == 2
    assert ("half", "its limit is not 1") in [(each.node, each.reason) for each in result.report.declined]
    assert set(calls) == {"Minimum", "Minimum_1", "half"}


def test_a_rule_can_be_skipped_or_stand_alone(net, calls):
    rule(op="Tanh", name="apart", standalone=True)(lambda node, rw: calls.append("apart"))
    net.transform("optimize_for_inference(skip=uncap_tanh)", y=capped(net.input(4)))
    assert not calls


@pytest.mark.parametrize("transforms", ["uncap_tanh", "optimize_for_inference"])
def test_a_rule_reaches_into_loops_branches_and_calls(net, calls, transforms):
    x, flag = net.input(4), net.flag(True)
    branch = lambda h: tf.cond(flag, lambda: capped(h), lambda: -h)  # noqa: E731
    looped = tf.while_loop(lambda i, _: i < 2, lambda i, h: (i + 1, branch(h)), (0, x))[1]
    result = net.transform(transforms, y=net.loop(capped, looped) + tf.function(capped, autograph=False)(x))
    assert "Minimum" not in all_ops(result.graph)


def test_a_rule_does_not_match_across_a_fed_tensor(net, calls):
    y = capped(net.input(4))
    net.feed(y.op.inputs[0], [-5, 0, 2, 5])
    assert "Minimum" in all_ops(net.transform("uncap_tanh", y=y).graph)


def test_a_rule_cannot_change_a_constant_under_other_readers(net):
    @rule(op="Mul")
    def clobber(node, rw):
        rw.set_value(node.inputs[1], np.zeros(2))

    x, w = net.input(2), net.weights(2)
    assert "has other readers" in net.refusal("clobber", y=x * w + w)


def test_rules_that_do_not_end_or_do_nothing_are_named(net):
    rule(op="Relu", name="again")(lambda node, rw: rw.replace(node, rw.add("Relu", node.inputs[0])))
    rule(op="Relu", name="idle")(lambda node, rw: rw.add("Abs", node.inputs[0]) and None)
    rule(op="Relu", name="returns")(lambda node, rw: node.inputs[0])
    y = tf.nn.relu(net.input(2))
    assert "keep undoing or repeating their work: again" in net.refusal("again", y)
    assert "rule idle, at node 'Relu': it added the node 'Relu/_Abs' and did not use it" in net.refusal("idle", y)
    assert "make edits through the rewriter" in net.refusal("returns", y)


def test_a_rule_may_try_an_edit_that_is_refused(net):
    @rule(op="Relu")
    def hopeful(node, rw):
        try:
            rw.add("Mul", node.inputs[0], [1, 2, 3])
        except ValueError:
            rw.decline(node, "it does not broadcast")

    assert net.transform("hopeful", y=tf.nn.relu(net.input(2))).report.steps[0].edits == 0


def test_parameters_are_checked_and_converted(net):
    given = []

    @transform
    def record(
        graph,
        count: int,
        rate: "Annotated[float, 'How fast.']" = 0.5,
        *,
        flag=False,
        mode: Literal["a", "b"] = "a",
        names: list[str] = (),
        file: Path | None = None,
    ):
        given.append((count, rate, flag, mode, names, file))

    y = -net.input(2)
    model = load(net.save())
    model.transform("record(count=1)", "record(count=-2, rate=3, flag=true, mode=b, names=p, names=q, file=f.txt)")
    assert given == [(1, 0.5, False, "a", (), None), (-2, 3.0, True, "b", ["p", "q"], Path("f.txt"))]
    assert "'count' is required" in net.refusal("record", y)
    assert "'count' must be an integer" in net.refusal("record(count=1.5)", y)
    assert "'mode' must be a or b" in net.refusal("record(count=1, mode=c)", y)
    assert "Did you mean 'rate'" in net.refusal("record(count=1, rat=1)", y)


def test_a_declaration_that_cannot_work_is_refused():
    with pytest.raises(TypeError, match="'shape' must be"):
        transform(name="x")(lambda graph, shape=(1, 2): None)
    with pytest.raises(ValueError, match="name="):
        transform(lambda graph: None)
    with pytest.raises(TypeError, match="names the ops"):
        rule(lambda node, rw: None)


def test_an_exception_undoes_the_transform_and_is_its_cause(net):
    @transform
    def halfway(graph):
        graph.bypass(graph.node("Neg"))
        return {}["missing"]

    y = tf.abs(-net.input(2))
    assert "KeyError: 'missing'" in net.transform("halfway(ignore_errors=true)", y).report.steps[0].error
    model = load(net.save())
    with pytest.raises(
        RuntimeError, match=r"halfway: KeyError: 'missing' \(.*test_decorators.py, line \d+\)"
    ) as raised:
        model.transform(halfway)
    assert isinstance(raised.value.__cause__, KeyError)
    assert model.node("Abs").inputs[0].name == "Neg"


def test_ctrl_c_passes_even_ignore_errors(net):
    @transform
    def interrupted(graph):
        graph.bypass(graph.node("Neg"))
        raise KeyboardInterrupt

    tf.abs(-net.input(2))
    model = load(net.save())
    with pytest.raises(KeyboardInterrupt):
        model.transform("interrupted(ignore_errors=true)")
    assert model.nodes(op="Neg")


@pytest.mark.parametrize("lossy", [False, True])
def test_a_transform_is_verified_like_any_other(net, lossy):
    @transform(name="nudge", lossy=lossy)
    def _(graph):
        graph.set_value(graph.node("w"), graph.tensor("w").value * 1.02)

    net.dense(net.input(2, 3))
    options = {"in_graph": net.save(), "out_graph": net.folder / "out.pb", "transforms": "nudge", "verify": True}
    if lossy:
        assert graph_transforms.transform_file(**options).verification.status == "passed"
    else:
        with pytest.raises(RuntimeError, match="verification failed after nudge"):
            graph_transforms.transform_file(**options)


def test_saving_names_the_rule_at_fault(net):
    rule(op="Tanh", name="hasty")(lambda node, rw: rw.bypass(node))
    tf.negative(tf.tanh(net.input(4)))
    model = load(net.save())
    model.transform("optimize_for_inference")
    with pytest.raises(RuntimeError, match="The rule at fault is hasty, at node 'Tanh'"):
        model.save(net.folder / "out.pb")


def test_what_a_transform_keeps_is_void_or_its_own(net):
    kept = []
    transform(name="keep")(lambda graph: kept.extend([graph, graph.node("w"), graph.tensor("w").value]))
    weights = net.weights(100)
    buffer = bytearray(net.request("", tf.identity(weights)).graph.SerializeToString())
    graph_transforms.TransformGraphWithStringInputs(buffer, "", "", "keep")
    expected = graphs.evaluate(graphs.read(net.save()), ["w"], {})[0]
    buffer[:] = bytes(len(buffer))
    graph, node, value = kept
    np.testing.assert_array_equal(value, expected)
    for use in (graph.nodes, lambda: node.name, lambda: graph.constant(1)):
        with pytest.raises(RuntimeError, match="has returned"):
            use()


def test_a_function_is_the_transform_that_it_declared(net):
    ran = []
    first = transform(name="same")(lambda graph: ran.append(1))
    transform(name="same")(lambda graph: ran.append(2))
    tf.abs(net.input(2))
    model = load(net.save())
    model.transform(first)
    model.transform("same")
    assert ran == [1, 2]
