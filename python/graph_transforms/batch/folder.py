"""The output folder, and what a batch keeps in it. Workers anywhere coordinate through nothing else."""

import contextlib
import errno
import fcntl
import os
import shutil
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

_STATE = ".export_graphs"
_REPORTS = ("report.json", "report.html")
RESERVED_NAMES = (_STATE, *_REPORTS)


@dataclass(frozen=True)
class Folder:
    path: Path
    marker: Path
    """A file that exists while this run is wanted. Removing it stops every worker."""

    def record(self, output_name: str) -> Path:
        return self.path.joinpath(_STATE, "records", output_name)

    def new_scratch(self) -> Path:
        """A free name on the outputs' file system. What is left under it goes when a batch starts or ends."""
        return self.marker.with_name(os.urandom(8).hex())

    def stop(self) -> None:
        self.marker.unlink(missing_ok=True)

    def write(self, name: str, pieces: Iterable[str]) -> None:
        staged = self.new_scratch()
        with staged.open("w", encoding="utf-8", errors="replace") as file:
            file.writelines(pieces)
        staged.replace(self.path / name)


@contextlib.contextmanager
def claimed(path: Path) -> Iterator[Folder]:
    """Makes the folder ready for one run, and keeps other runs out."""
    state = path / _STATE
    scratch = state / "scratch"
    (state / "records").mkdir(parents=True, exist_ok=True)
    with (state / "lock").open("w") as lock:
        try:
            fcntl.lockf(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError as error:
            if error.errno not in (errno.EACCES, errno.EAGAIN):
                raise
            raise ValueError(f"another batch is writing to '{path}'; wait for it, or use another --out_dir") from None
        shutil.rmtree(scratch, ignore_errors=True)
        scratch.mkdir(exist_ok=True)
        for name in _REPORTS:  # If this run is cut short, they would describe outputs that it has replaced.
            (path / name).unlink(missing_ok=True)
        folder = Folder(path, scratch / f"running-{os.urandom(8).hex()}")
        folder.marker.touch()
        try:
            yield folder
        finally:
            shutil.rmtree(scratch, ignore_errors=True)
