"""A transformed graph, and the questions that tests ask of it."""

import collections
import dataclasses

import tensorflow as tf
from tensorflow.python.util import _pywrap_transform_graph

from support import graphs
from support.graphs import v1


@dataclasses.dataclass
class Request:
    graph: v1.GraphDef
    inputs: list
    outputs: list
    transforms: str
    feeds: dict

    def arguments(self):
        """What our native binding and the original's both take."""
        words = (",".join(self.inputs), ",".join(self.outputs), self.transforms)
        return self.graph.SerializeToString(deterministic=True), *(word.encode() for word in words)


@dataclasses.dataclass(repr=False)
class Result:
    request: Request
    graph: v1.GraphDef
    report: object = None

    def __repr__(self):
        return "; ".join(f"{n.name}={n.op}({', '.join(n.input)})" for n in self.graph.node)

    def __contains__(self, name):
        return name in self.names()

    def __getitem__(self, name):
        return graphs.node(self.graph, name)

    def names(self):
        return [node.name for node in self.graph.node]

    def ops(self):
        return collections.Counter(node.op for node in self.graph.node)

    def lacks(self, *ops):
        return self.ops().keys().isdisjoint(ops)

    def wiring(self):
        """Each node's op and inputs, whatever the order of nodes and of control inputs."""
        return {
            node.name: (
                node.op,
                *(edge.removesuffix(":0") for edge in node.input if not edge.startswith("^")),
                *sorted(edge for edge in node.input if edge.startswith("^")),
            )
            for node in self.graph.node
        }

    def value(self, name):
        assert self[name].op == "Const"
        return tf.make_ndarray(self[name].attr["value"].tensor)

    def constant_bytes(self):
        return sum(node.attr["value"].tensor.ByteSize() for node in self.graph.node if node.op == "Const")

    def waits_for(self, later, earlier):
        """Whether a path of data or control edges leads from `earlier` to `later`."""
        seen, pending = set(), [later]
        while pending:
            sources = {graphs.source(edge) for edge in self[pending.pop()].input} - seen
            seen |= sources
            pending += sources
        return earlier in seen

    def before(self):
        return Result(self.request, self.request.graph)

    def unchanged(self):
        before = self.before()
        return self.wiring() == before.wiring() and all(
            (node.device, dict(node.attr)) == (before[node.name].device, dict(before[node.name].attr))
            for node in self.graph.node
        )

    def declined(self):
        """Whether the graph is unchanged and the report says at which node and why."""
        reasons = self.report.declined
        return self.unchanged() and bool(reasons) and all(each.node in self and each.reason for each in reasons)

    def rules(self):
        """How often each rule rewrote something, in all transforms together."""
        return sum((collections.Counter(step.rules) for step in self.report.steps), collections.Counter())

    def declined_because(self, words):
        return any(words in each.reason for each in self.report.declined)

    def run(self, *outputs, feeds=None, optimizers=True):
        """Evaluates `outputs`, by default the listed ones; `feeds` override the seeded values."""
        feeds = self.request.feeds | (feeds or {})
        return graphs.evaluate(self.graph, outputs or self.request.outputs, feeds, optimizers)

    def original(self):
        """What the tool inside TensorFlow makes of the same request. It aborts the process on some graphs."""
        data = _pywrap_transform_graph.TransformGraphWithStringInputs(*self.request.arguments())
        return Result(self.request, v1.GraphDef.FromString(data))

    def assert_like_original(self, tolerance=1e-6):
        """The original gives the same node names, ops, edges and constants, and computes the same."""
        original = self.original()
        assert self.wiring() == original.wiring()
        for name in (node.name for node in self.graph.node if node.op == "Const"):
            graphs.assert_close([original.value(name)], [self.value(name)], tolerance)
        graphs.assert_close(original.run(), self.run(), tolerance)
