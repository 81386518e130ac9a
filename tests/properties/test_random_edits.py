"""Random edits from Python, sensible or not, on random valid graphs.

A longer run: PROPERTY_EXAMPLES=5000 tools/test tests/properties/test_random_edits.py
"""

import random

import numpy as np
import tensorflow as tf

from graph_transforms import _plugins, load, rule, transform
from properties import checks, generator
from properties.seeds import batches
from support import graphs

EDITS_PER_GRAPH = 40
REFUSALS = (ValueError, TypeError, RuntimeError)
COMMON_OPS = ["Relu", "Neg", "Identity", "AddV2", "Mul", "Cast", "Reshape", "Split", "ConcatV2", "Sum", "Shape"]
ALL_OPS = sorted(name for name in dir(tf.raw_ops) if name[0].isupper())
VALUES = [0, 1, -1, 2, 2**40, 0.5, True, None, "", "SAME", "float32", "int32", [], [1], [0, 1], [1] * 4, [[1.0, 2.0]]]


class Editor:
    """Makes edits with whatever handles it has seen, many of which are stale or from another graph."""

    def __init__(self, seed):
        self.choose, self.seen, self.views = random.Random(f"edits {seed}"), [], []

    def node(self, graph):
        if self.seen and self.choose.random() < 0.1:
            return self.choose.choice(self.seen)
        self.seen.append(self.choose.choice(graph.nodes()))
        return self.seen[-1]

    def operand(self, graph):
        if self.choose.random() < 0.25:
            return self.choose.choice(VALUES)
        node = self.node(graph)
        return self.choose.choice([node, *node.outputs[:4]])

    def add(self, graph):
        op = self.choose.choice(self.choose.choice([COMMON_OPS, ALL_OPS]))
        definition = graphs.v1.get_default_graph().op_def_for_type(op)
        keys = [attr.name for attr in definition.attr if attr.type != "type" and self.choose.random() < 0.5]
        inputs = [self.operand(graph) for _ in range(len(definition.input_arg) + (self.choose.random() < 0.1))]
        return graph.add(op, *inputs, **{key: self.choose.choice(VALUES) for key in keys if key != "name"})

    def read(self, graph):
        for tensor in self.node(graph).outputs[:4]:
            repr(tensor), tensor.uses, tensor.node.attrs, tensor.node.control_inputs, tensor.is_scalar(1)
            if (value := tensor.value) is not None:
                self.views.append((value, value.copy()))

    def set_value(self, graph):
        tensor = self.choose.choice([each for each in self.node(graph).inputs if each.value is not None] or [None])
        graph.set_value(tensor, np.ones(tensor.shape) if tensor else 1)

    def set_attr(self, graph):
        node = self.node(graph)
        graph.set_attr(node, self.choose.choice([*node.attrs, "T"]), self.choose.choice(VALUES))

    def edit(self, graph):
        choose, node, operand = self.choose, self.node, self.operand
        edits = [
            lambda _: graph.replace(operand(graph), operand(graph)),
            lambda _: graph.bypass(node(graph), choose.randrange(2)),
            lambda _: graph.set_input(node(graph), choose.randrange(2), operand(graph)),
            lambda _: graph.rename(node(graph), choose.choice(["a", "b", "", "^a", node(graph).name])),
            lambda _: graph.remove(node(graph)),
        ]
        choose.choice([*edits, self.add, self.add, self.read, self.set_value, self.set_attr])(graph)

    def edit_within_a_transform(self, model):
        def several(graph):
            for _ in range(3):
                try:
                    self.edit(self.choose.choice([graph] * 9 + [model]))
                except REFUSALS:
                    if self.choose.random() < 0.2:
                        raise

        turns = iter(range(3))
        a_rule = rule([each.op for each in model.nodes()], name="some", standalone=True)
        as_rule = a_rule(lambda node, rw: None if next(turns, None) is None else several(rw))
        model.transform(self.choose.choice([as_rule, transform(several)]))

    def step(self, model):
        steps = [
            self.edit_within_a_transform,
            lambda _: model.transform(*checks.transform_list(self.choose)),
            lambda _: model.set_outputs(*model.outputs, self.operand(model)),
            lambda _: self.seen.extend(model.connect(model, verify=False).nodes()[:2]),
        ]
        self.choose.choice([self.edit] * 24 + steps)(model)


def assert_sound(model, graph_def):
    """Reading the graph refuses a cycle, a repeated name and an edge from nowhere."""
    assert len(load(graph_def, outputs=[each.name for each in model.outputs]).nodes()) == len(model.nodes())
    for node in model.nodes():
        assert model.node(node.name) == node
        assert all((node, slot) in tensor.uses for slot, tensor in enumerate(node.inputs))


@batches(50)
def test_an_edit_leaves_a_sound_graph_or_is_refused_whole(seeds, monkeypatch):
    monkeypatch.setattr(_plugins, "_declared", {})
    made = 0
    for seed in seeds:
        example, editor = generator.example(seed), Editor(seed)
        model = load(example.graph, inputs=example.inputs, outputs=example.outputs)
        now = model.to_graph_def()
        for _ in range(EDITS_PER_GRAPH):
            before = now
            try:
                editor.step(model)
            except REFUSALS as error:
                assert model.to_graph_def() == before, f"seed {seed}: {error}"
            now = model.to_graph_def()
            made += now != before
        assert_sound(model, now)
        del model
        for view, copy in editor.views:
            np.testing.assert_array_equal(view, copy)
    assert made > 3 * len(seeds)


@batches(25)
def test_replacing_nodes_by_copies_keeps_the_results(seeds):
    for seed in seeds:
        example, choose = generator.example(seed), random.Random(f"copies {seed}")
        model = load(example.graph, inputs=example.inputs, outputs=example.outputs)
        fed = {tensor.node for tensor in model.inputs}
        plain = [node for node in model.nodes(op=[*COMMON_OPS, "Conv2D", "MatMul", "Sub"]) if node not in fed]
        for node in choose.sample(plain, min(8, len(plain))):
            if not node.removed and len(node.outputs) == 1:
                attrs = {key: value for key, value in node.attrs.items() if not key.startswith("_")}
                copy = model.add(node.op, *node.inputs, **attrs)
                model.replace(node, copy)
        both = [checks.with_plain_calls(each) for each in (example.graph, model.to_graph_def())]
        for feeds in example.feeds:
            feeds = {checks.tensor_name(name): value for name, value in feeds.items()}
            expected, found = (graphs.evaluate(each, example.outputs, feeds, optimizers=False) for each in both)
            graphs.assert_close(expected, found)
