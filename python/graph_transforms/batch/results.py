"""What a batch did. These fields are the format of report.json."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Literal

from graph_transforms.report import Declined, Stats, Verification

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

    @property
    def not_verified(self) -> bool:
        """Exported, although verification was asked for and could not be done."""
        return self.verification is not None and self.verification.status == "not_verified"

    def to_json(self) -> str:
        return json.dumps(vars(self), default=vars)

    @classmethod
    def from_json(cls, text: str) -> "Result":
        fields: dict[str, Any] = json.loads(text)
        for key, kind in ("before", Stats), ("after", Stats), ("verification", Verification):
            fields[key] = fields[key] and kind(**fields[key])
        fields["declined"] = [Declined(**entry) for entry in fields["declined"]]
        return cls(**fields)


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

    def json_lines(self) -> Iterator[str]:
        """One model to a line, so that grep works."""
        head = json.dumps({"format_version": FORMAT_VERSION, "version": self.version, "seconds": self.seconds})
        yield head.removesuffix("}") + ', "models": ['
        for index, model in enumerate(self.models):
            yield (",\n" if index else "\n") + model.to_json()
        yield "\n]}\n"
