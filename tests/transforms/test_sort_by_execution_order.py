import random
import re

import pytest
import tensorflow as tf

from support import graphs

SORT = "sort_by_execution_order"


def test_the_order_is_that_of_a_stack(net):
    x, w = net.input(3), net.weights(3)
    result = net.transform(SORT, tf.add(tf.exp(x, name="a"), tf.add(x, w, name="b"), name="y"))
    assert result.names() == ["w", "x", "b", "a", "y"]


@pytest.mark.parametrize("seed", range(3))
def test_a_shuffled_graph_sorts_as_the_original_sorts_it(net, seed):
    def shuffle(graph):
        graph.node.sort(key=lambda node: random.Random(f"{seed}{node.name}").random())

    x = net.input(2, 4)
    with net.guarded(x):
        hidden = net.dense(x * x)
    y = net.loop(lambda h: tf.tanh(h + hidden), net.cond(net.flag(True), lambda: x + 1.0, lambda: hidden))
    result = net.transform(SORT, y=y, edit=shuffle)
    assert result.unchanged()
    assert result.names() == result.original().names()


def test_a_cycle_is_refused_naming_a_node_on_it(net):
    def close_ring(graph):
        graphs.node(graph, "ring_a").input[1] = "ring_b"
        graph.node.reverse()

    x = net.input(2)
    ring = tf.add(tf.add(x, x, name="ring_a"), x, name="ring_b")
    tf.exp(ring, name="below")
    assert re.search("ring_[ab]", net.refusal(SORT, ring, edit=close_ring))
