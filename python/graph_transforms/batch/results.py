"""What a batch did. These fields are the format of report.json."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal

from graph_transforms.report import Declined, Stats, Step, Verification, Weight, with_typed_parts

FORMAT_VERSION = 1
Status = Literal["ok", "skipped", "failed"]


@dataclass(frozen=True)
class Result:
    """A skipped model has the figures of the run that exported it, and a failed one has none."""

    name: str
    status: Status
    path: str
    output: str | None = None
    """Relative to the output folder."""
    seconds: float = 0.0
    error: str | None = None
    before: Stats | None = None
    after: Stats | None = None
    verification: Verification | None = None
    inputs: list[str] = field(default_factory=list)
    outputs: list[str] = field(default_factory=list)
    initializers: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    declined: list[Declined] = field(default_factory=list)
    steps: list[Step] = field(default_factory=list)
    largest_weights: list[Weight] = field(default_factory=list)

    @property
    def not_verified(self) -> bool:
        """Exported, although verification was asked for and could not be done."""
        return self.verification is not None and self.verification.status == "not_verified"

    def to_json(self) -> str:
        return json.dumps(vars(self), default=vars)

    @classmethod
    def from_json(cls, text: str) -> "Result":
        return cls(**with_typed_parts(json.loads(text)))


@dataclass(frozen=True)
class BatchReport:
    version: str
    seconds: float
    models: list[Result]
    """In the order given."""

    @property
    def failed(self) -> list[Result]:
        return [model for model in self.models if model.status == "failed"]

    def count(self, status: Status) -> int:
        return sum(model.status == status for model in self.models)

    def totals(self) -> str:
        text = f"{self.count('ok'):,} exported, {self.count('skipped'):,} up to date, {self.count('failed'):,} failed"
        unverified = sum(model.not_verified for model in self.models)
        return f"{text}; {unverified:,} not verified" if unverified else text

    @classmethod
    def from_json(cls, text: str) -> "BatchReport":
        """Reads a report.json."""
        fields = json.loads(text)
        if fields.get("format_version") != FORMAT_VERSION:
            raise ValueError(f"this is not a batch's report.json with format_version {FORMAT_VERSION}")
        return cls(fields["version"], fields["seconds"], [Result(**with_typed_parts(m)) for m in fields["models"]])

    def _repr_html_(self) -> str:
        from graph_transforms import _page
        from graph_transforms.batch.page import body

        return "".join(_page.fragment(body(self)))

    def json_lines(self) -> Iterator[str]:
        """One model to a line, so that grep works."""
        head = json.dumps({"format_version": FORMAT_VERSION, "version": self.version, "seconds": self.seconds})
        yield head.removesuffix("}") + ', "models": ['
        for index, model in enumerate(self.models):
            yield (",\n" if index else "\n") + model.to_json()
        yield "\n]}\n"
