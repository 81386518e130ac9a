import contextlib

import numpy as np
import pytest
import tensorflow as tf

from support.graphs import v1
from support.net import switch_and_merge

STRIP = "strip_pruning_vars"


def operands(net):
    return net.frozen(tf.constant(np.tri(4, dtype=np.float32), name="mask")), net.frozen(net.weights(4, 4))


def rows(result):
    return [(layer.name, layer.values, layer.zeros) for layer in result.report.masked]


@pytest.mark.parametrize("order", [1, -1])
def test_a_mask_is_found_by_structure_whatever_its_name(net, order):
    result = net.transform(STRIP, y=net.input(2, 4) @ tf.multiply(*operands(net)[::order], name="sparse"))
    assert rows(result) == [("sparse", 16, 6)]
    assert result.ops() == {"Placeholder": 1, "Const": 1, "MatMul": 1, "Identity": 1}


def test_a_layer_applied_twice_gives_two_constants(net):
    mask, w = operands(net)
    result = net.transform(STRIP, y=net.input(2, 4) @ tf.multiply(mask, w, "tied") @ tf.multiply(mask, w, "tied"))
    assert rows(result) == [("tied", 16, 6), ("tied_1", 16, 6)]


def test_weights_that_are_also_read_unmasked_stay(net):
    mask, w = operands(net)
    result = net.transform(STRIP, y=net.input(2, 4) @ (mask * w) @ w)
    assert ("w" in result, "mask" in result) == (True, False)


@pytest.mark.parametrize("place", ["loop", "nested_loops", "taken_branch", "other_branch"])
@pytest.mark.parametrize("flow", [switch_and_merge, contextlib.nullcontext], ids=["v1", "v2"])
def test_a_product_inside_control_flow(net, flow, place):
    (mask, w), x = operands(net), net.input(2, 4)

    def layer(h):
        return h @ tf.multiply(mask, w, name="masked_weight")

    def loop(step, state):
        return v1.while_loop(lambda i, _: i < 3, lambda i, h: (i + 1, step(h)), (0, state))[1]

    with flow():
        if "branch" in place:
            y = v1.cond(net.flag(place == "taken_branch"), lambda: layer(x), lambda: -x)
        else:
            y = loop(layer if place == "loop" else lambda h: loop(layer, h), x)
    result = net.transform(STRIP, y=y)
    assert [row[1:] for row in rows(result)] == [(16, 6)]
    assert "mask" not in result


@pytest.mark.parametrize("kind", ["placeholder", "default", "listed_constant", "not_binary"])
def test_what_can_be_fed_or_is_no_mask_is_left_alone(net, kind):
    value = np.tri(4, dtype=np.float32)
    mask = {
        "placeholder": lambda: net.input(4, 4, name="mask", value=value),
        "default": lambda: v1.placeholder_with_default(value, [4, 4], name="mask"),
        "listed_constant": lambda: net.feed(tf.constant(value, name="mask"), value.T),
        "not_binary": lambda: tf.constant(value / 2, name="mask"),
    }[kind]()
    result = net.transform(STRIP, y=net.input(2, 4) @ tf.multiply(mask, net.weights(4, 4), name="masked_weight"))
    assert result.unchanged()
    assert not rows(result)
    assert any("nothing pruned" in note for note in result.report.notes)


def test_a_graph_that_is_not_frozen_is_refused(net):
    w = v1.get_variable("kernel", [4, 4])
    assert "'kernel' is a variable" in net.refusal(STRIP, y=net.input(2, 4) @ (operands(net)[0] * w))


@pytest.mark.parametrize("order", [1, -1])
def test_a_long_chain_of_masks_gives_one_layer(net, order):
    mask, w = tf.constant(np.tri(32, dtype=np.float32)), net.weights(32, 32)
    for _ in range(600):
        w = tf.multiply(*(mask, w)[::order])
    result = net.transform(STRIP, y=net.input(2, 32) @ w)
    assert rows(result) == [(w.op.name, 1024, 496)]


@pytest.mark.parametrize("in_loop", [False, True])
@pytest.mark.parametrize("form", ["parts", "boolean"])
def test_a_mask_that_is_stored_in_parts_or_in_another_type(net, form, in_loop):
    def in_parts(values):
        return tf.identity(tf.concat([net.frozen(tf.constant(part)) for part in np.split(values, 2, 1)], 1))

    mask = in_parts(np.tri(4, dtype=np.float32)) if form == "parts" else tf.cast(np.tri(4) > 0, tf.float32)
    w, x = in_parts(net.random(4, 4)), net.input(2, 4)
    result = net.transform(STRIP, y=net.loop(lambda h: h @ (mask * w), x) if in_loop else x @ (mask * w))
    assert [row[1:] for row in rows(result)] == [(16, 6)]
    assert result.lacks("Mul", "ConcatV2", "Cast")
