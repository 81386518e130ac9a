"""Nodes and tensors. Each holds only an id, and asks the graph for everything else, so it follows every edit."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from types import MappingProxyType
from typing import Any, NamedTuple

from graph_transforms._loader import native
from graph_transforms._values import Array, Shape, from_attr, to_array


@dataclass(frozen=True, repr=False)
class Node:
    """One op in a graph. Once it has been removed, its properties raise RuntimeError."""

    _workbench: native.Workbench
    _id: int

    @property
    def name(self) -> str:
        return self._workbench.name(self._id)

    @property
    def op(self) -> str:
        return self._workbench.op(self._id)

    @property
    def device(self) -> str:
        return self._workbench.device(self._id)

    @property
    def inputs(self) -> tuple[Tensor, ...]:
        return tuple(Tensor(self._workbench, source) for source in self._workbench.edges(self._id, False))

    @property
    def control_inputs(self) -> tuple[Node, ...]:
        """The nodes that must run first."""
        return tuple(Node(self._workbench, source) for source, _ in self._workbench.edges(self._id, True))

    @property
    def outputs(self) -> tuple[Tensor, ...]:
        ports = range(self._workbench.output_count(self._id))
        return tuple(Tensor(self._workbench, (self._id, port)) for port in ports)

    @property
    def attrs(self) -> Mapping[str, Any]:
        """With the op's defaults. A type or a function is its name. A Const's value is `outputs[0].value`."""
        return MappingProxyType({key: from_attr(attr) for key, attr in self._workbench.attrs(self._id).items()})

    @property
    def removed(self) -> bool:
        return not self._workbench.has(self._id)

    def __repr__(self) -> str:
        try:
            return f"<Node {self.name!r} {self.op}>"
        except RuntimeError:
            return "<Node, no longer available>"


class Use(NamedTuple):
    """`node.inputs[slot]` is the tensor."""

    node: Node
    slot: int


@dataclass(frozen=True, repr=False)
class Tensor:
    """One output of a node."""

    _workbench: native.Workbench
    _id: tuple[int, int]

    @property
    def node(self) -> Node:
        return Node(self._workbench, self._id[0])

    @property
    def port(self) -> int:
        return self._id[1]

    @property
    def name(self) -> str:
        """The node's name, with ":port" for any output but the first."""
        return self._workbench.spelling(self._id)

    @property
    def dtype(self) -> str | None:
        """Such as "float32" or "string". None if it cannot be told, for a custom op that is not loaded."""
        return self._workbench.dtype(self._id)

    @property
    def shape(self) -> Shape:
        """None stands for an unknown size, or for an unknown rank."""
        sizes = self._workbench.shape(self._id)
        return None if sizes is None else tuple(size if size >= 0 else None for size in sizes)

    @property
    def value(self) -> Array | None:
        """A read-only array, which later edits do not change. None unless the tensor is a constant that is not fed."""
        value = self._workbench.value(self._id)
        return None if value is None else to_array(value)

    @property
    def uses(self) -> tuple[Use, ...]:
        return tuple(Use(Node(self._workbench, node), slot) for node, slot in self._workbench.uses(self._id))

    def is_scalar(self, value: float) -> bool:
        """Whether it is a constant of rank 0 with this value, as near as its type can hold it."""
        return self._workbench.is_scalar(self._id, value)

    def __repr__(self) -> str:
        try:
            return f"<Tensor {self.name!r} {self.dtype} {self.shape}>"
        except (RuntimeError, ValueError):
            return "<Tensor, no longer available>"
