"""One model's share of a batch: all that is sent to an executor."""

from dataclasses import dataclass
from pathlib import Path

from graph_transforms.batch.folder import Folder
from graph_transforms.batch.plan import Model
from graph_transforms.batch.results import Result

Stamp = tuple[int, int, int]  # A file's inode, size and ctime.


@dataclass(frozen=True)
class Task:
    model: Model
    folder: Folder
    version: str
    force: bool
    explain: bool
    timeout: float | None
    memory_gb: float | None

    @property
    def output(self) -> Path:
        return self.folder.path / self.model.output_name

    def failed(self, error: str) -> Result:
        return Result(self.model.name, "failed", str(self.model.path), error=error)


@dataclass(frozen=True)
class Stale:
    """A model that has to be exported."""

    fingerprint: str
    bytes: int
    stamps: dict[Path, Stamp | None]  # Of its files, from before they were read for the fingerprint.
