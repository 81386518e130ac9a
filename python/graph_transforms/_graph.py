"""Finding and editing nodes, as a Model, a transform and a rule all do it."""

from __future__ import annotations

import fnmatch
import re
from typing import Any

from numpy.typing import ArrayLike

from graph_transforms._arguments import Names
from graph_transforms._handles import Node, Tensor
from graph_transforms._loader import native
from graph_transforms._values import to_attr, to_value, type_name

Operand = Tensor | Node | ArrayLike
"""A node stands for its first output. Anything else becomes a constant, of the type that is expected there."""


class Graph:
    """An edit that would make a cycle, mix types or leave an invalid node raises ValueError, and changes nothing."""

    def __init__(self, workbench: native.Workbench) -> None:
        self._workbench = workbench

    def nodes(self, name: str | re.Pattern[str] | None = None, *, op: Names | None = None) -> list[Node]:
        """All nodes, or those of one or several ops, whose whole name fits a pattern such as "*/kernel"."""
        ops = None if op is None else [op] if isinstance(op, str) else list(op)
        nodes = [Node(self._workbench, number) for number in self._workbench.nodes(ops)]
        if name is None:
            return nodes
        pattern = name if isinstance(name, re.Pattern) else re.compile(fnmatch.translate(name))
        return [node for node in nodes if pattern.fullmatch(node.name)]

    def node(self, name: str) -> Node:
        """Raises RuntimeError, with the nearest names, if there is none."""
        return Node(self._workbench, self._workbench.node(name))

    def tensor(self, name: str) -> Tensor:
        """Takes "node" or "node:port"."""
        return Tensor(self._workbench, self._workbench.tensor(name))

    @property
    def inputs(self) -> tuple[Tensor, ...]:
        return tuple(Tensor(self._workbench, tensor) for tensor in self._workbench.listed(True))

    @property
    def outputs(self) -> tuple[Tensor, ...]:
        return tuple(Tensor(self._workbench, tensor) for tensor in self._workbench.listed(False))

    def add(self, op: str, /, *inputs: Operand, name: str | None = None, **attrs: Any) -> Node:
        """Adds one of tf.raw_ops. Attributes that follow from the inputs, such as `T` and `N`, may be left out."""
        known = [self._tensor(each).dtype if isinstance(each, Tensor | Node) else None for each in inputs]
        dtypes = native.complete_input_types(op, known)
        operands = [self._operand(each, dtype) for each, dtype in zip(inputs, dtypes, strict=True)]
        converted = {key: to_attr(op, key, value) for key, value in attrs.items()}
        return Node(self._workbench, self._workbench.add(op, operands, converted, name or ""))

    def constant(self, value: ArrayLike, dtype: Any = None, *, name: str | None = None) -> Node:
        """Adds a copy of the value. Python's own numbers become float32 or int32."""
        converted = to_value(value, None if dtype is None else type_name(dtype))
        return Node(self._workbench, self._workbench.constant(converted, name or ""))

    def replace(self, old: Tensor | Node, new: Operand) -> None:
        """Gives the readers of `old` a tensor of the same type and shape instead, and removes what only `old` needed.

        A node that nothing read before takes over the name. An output always keeps its name.
        """
        tensor = self._tensor(old)
        self._workbench.replace(tensor._id, self._operand(new, tensor.dtype))

    def bypass(self, node: Node, slot: int = 0) -> None:
        """Replaces a node by one of its inputs."""
        self.replace(node, self._input(node, slot))

    def remove(self, node: Node) -> None:
        """Removes a node whose outputs nothing reads, such as an Assert."""
        self._workbench.remove(self._node(node)._id)

    def rename(self, node: Node, name: str) -> None:
        self._workbench.rename(self._node(node)._id, name)

    def set_input(self, node: Node, slot: int, new: Operand) -> None:
        """Changes one edge. The old input goes if nothing else needs it."""
        dtype = self._input(node, slot).dtype
        self._workbench.set_input(node._id, slot, self._operand(new, dtype))

    def set_attr(self, node: Node, key: str, value: Any) -> None:
        self._workbench.set_attr(self._node(node)._id, key, to_attr(node.op, key, value))

    def set_value(self, constant: Tensor | Node, value: ArrayLike) -> None:
        """Gives a constant a copy of other values of the same shape, for all its readers."""
        tensor = self._tensor(constant)
        self._workbench.set_value(tensor._id, to_value(value, tensor.dtype))

    def _node(self, node: Node) -> Node:
        if not isinstance(node, Node):
            raise TypeError(f"expected a Node, not {type(node).__name__}")
        if node._workbench is not self._workbench:
            raise ValueError(f"{node!r} belongs to another graph")
        return node

    def _tensor(self, given: Tensor | Node) -> Tensor:
        if isinstance(given, Tensor):
            self._node(given.node)
            return given
        return Tensor(self._workbench, (self._node(given)._id, 0))

    def _input(self, node: Node, slot: int) -> Tensor:
        inputs = self._node(node).inputs
        if slot not in range(len(inputs)):
            raise ValueError(f"node {node.name!r} has no input {slot}")
        return inputs[slot]

    def _operand(self, given: Operand, dtype: str | None) -> tuple[int, int] | native.Value:
        return self._tensor(given)._id if isinstance(given, Tensor | Node) else to_value(given, dtype)


class Rewriter(Graph):
    """What a transform or a rule is given. It, and the handles from it, last until that function returns."""

    def decline(self, node: Node, reason: str) -> None:
        """Records why a node is left as it is, for --explain and the report."""
        self._workbench.decline(self._node(node)._id, reason)
