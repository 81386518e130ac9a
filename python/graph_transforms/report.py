"""What a run did."""

import json
from dataclasses import dataclass, field
from typing import Any, Literal


@dataclass(frozen=True)
class Stats:
    nodes: int
    bytes: int
    ops: dict[str, int]


@dataclass(frozen=True)
class Weight:
    name: str
    dtype: str
    shape: list[int]
    bytes: int


@dataclass(frozen=True)
class Step:
    name: str
    seconds: float
    edits: int
    """How many changes the transform made to nodes and edges; 0 if it left them alone."""
    error: str | None
    """A failure that `ignore_errors` let pass."""
    rules: dict[str, int]
    """How often each rule rewrote something."""


@dataclass(frozen=True)
class Declined:
    transform: str
    node: str
    reason: str


@dataclass(frozen=True)
class MaskedLayer:
    name: str
    values: int
    zeros: int


@dataclass(frozen=True)
class Verification:
    """A mismatch raises an error, so a model that has not passed could not be checked, for `reason`."""

    status: Literal["passed", "not_verified"]
    reason: str | None
    tolerance: float
    errors: dict[str, float]
    top_class_agreement: dict[str, float] = field(default_factory=dict)
    """After a lossy transform: for each output with a row of scores, the share of samples whose top class is kept."""


@dataclass(frozen=True)
class Report:
    in_graph: str
    out_graph: str
    input_format: str
    output_format: str
    inputs: list[str]
    outputs: list[str]
    initializers: list[str]
    """Nodes to run once before any output. A SavedModel's loader does that itself."""
    before: Stats
    after: Stats
    largest_weights: list[Weight]
    """The largest constants of the result's main graph."""
    steps: list[Step]
    declined: list[Declined]
    notes: list[str]
    warnings: list[str]
    masked: list[MaskedLayer]
    verification: Verification | None
    seconds: float

    @classmethod
    def from_json(cls, text: str) -> "Report":
        """Reads what --report=FILE.json writes."""
        return cls(**with_typed_parts(json.loads(text)))

    def _repr_html_(self) -> str:
        from graph_transforms import _page

        return "".join(_page.fragment(_page.run_body(self)))


def with_typed_parts(fields: dict[str, Any]) -> dict[str, Any]:
    """Turns the JSON objects among a report's fields into the classes above."""
    single = {"before": Stats, "after": Stats, "verification": Verification}
    listed = {"largest_weights": Weight, "steps": Step, "declined": Declined, "masked": MaskedLayer}
    return (
        fields
        | {key: kind(**fields[key]) for key, kind in single.items() if fields.get(key)}
        | {key: [kind(**entry) for entry in fields[key]] for key, kind in listed.items() if key in fields}
    )
