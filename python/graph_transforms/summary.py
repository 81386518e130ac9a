"""What summarize_graph prints, as data."""

import json
from dataclasses import dataclass

from graph_transforms._arguments import Names, StrPath, joined
from graph_transforms._loader import native
from graph_transforms._sources import readable


@dataclass(frozen=True)
class TensorSummary:
    name: str
    dtype: str
    shape: list[int | None] | None
    """None stands for an unknown size, or for an unknown rank."""


@dataclass(frozen=True)
class OutputSummary:
    name: str
    op: str


@dataclass(frozen=True)
class Summary:
    inputs: list[TensorSummary]
    variables: list[TensorSummary]
    outputs: list[OutputSummary]
    const_parameters: int
    variable_parameters: int
    control_edges: int
    devices: dict[str, int]
    ops: dict[str, int]
    weight_bytes: dict[str, int]
    """Of constants and variables, by type."""
    zero_share: float
    """Among the values of float constants."""


def summarize(in_graph: StrPath | object, *, signature: str | None = None, tags: Names = ()) -> Summary:
    """Describes a GraphDef file, a SavedModel, a checkpoint, a Keras file or a live model."""
    with readable(in_graph) as path:
        fields = json.loads(native.summarize(path, signature or "", joined(tags)))
    for key, item in (("inputs", TensorSummary), ("variables", TensorSummary), ("outputs", OutputSummary)):
        fields[key] = [item(**entry) for entry in fields[key]]
    return Summary(**fields)
