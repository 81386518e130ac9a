"""What a run did."""

import json
from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Stats:
    nodes: int
    bytes: int
    ops: dict[str, int]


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


@dataclass(frozen=True)
class Report:
    inputs: list[str]
    outputs: list[str]
    initializers: list[str]
    """Nodes to run once before any output. A SavedModel's loader does that itself."""
    before: Stats
    after: Stats
    steps: list[Step]
    declined: list[Declined]
    notes: list[str]
    warnings: list[str]
    masked: list[MaskedLayer]
    verification: Verification | None
    seconds: float

    @classmethod
    def from_json(cls, text: str) -> "Report":
        fields = json.loads(text)
        for key in ("before", "after"):
            fields[key] = Stats(**fields[key])
        for key, item in (("steps", Step), ("declined", Declined), ("masked", MaskedLayer)):
            fields[key] = [item(**entry) for entry in fields[key]]
        if fields["verification"]:
            fields["verification"] = Verification(**fields["verification"])
        return cls(**fields)
