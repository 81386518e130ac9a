"""The output folder, and what a batch keeps in it. Workers anywhere coordinate through nothing else."""

import contextlib
import fcntl
import os
import shutil
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

_STATE = ".export_graphs"
_REPORTS = ("report.json", "report.html")
RESERVED_NAMES = (_STATE, *_REPORTS)

_runs_by_folder: dict[tuple[int, int, int], object] = {}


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
            file.flush()
            os.fsync(file.fileno())
        staged.replace(self.path / name)
        _flush_entries(self.path)


def _flush_entries(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    with contextlib.suppress(OSError):  # Some network file systems cannot flush a folder.
        os.fsync(descriptor)
    os.close(descriptor)


@contextlib.contextmanager
def _locked(path: Path) -> Iterator[None]:
    """Keeps out other processes with a POSIX lock, which works over NFS and which no forked child inherits.

    Such a lock does not keep out this process's other threads, and they would lift it just by closing the file.
    """
    busy = ValueError(f"another batch is writing to '{path}'; wait for it, or use another --out_dir")
    status = path.stat()
    key, this_run = (os.getpid(), status.st_dev, status.st_ino), object()
    if _runs_by_folder.setdefault(key, this_run) is not this_run:
        raise busy
    try:
        with (path / _STATE / "lock").open("w") as lock:
            try:
                fcntl.lockf(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except (BlockingIOError, PermissionError):
                raise busy from None
            yield
    finally:
        del _runs_by_folder[key]


@contextlib.contextmanager
def claimed(path: Path) -> Iterator[Folder]:
    """Makes the folder ready for one run, and keeps other runs out."""
    state = path / _STATE
    scratch = state / "scratch"
    (state / "records").mkdir(parents=True, exist_ok=True)
    with _locked(path):
        shutil.rmtree(scratch, ignore_errors=True)
        scratch.mkdir(exist_ok=True)
        for name in _REPORTS:  # If this run is cut short, they would describe outputs that it has replaced.
            (path / name).unlink(missing_ok=True)
        _flush_entries(path)
        folder = Folder(path, scratch / f"running-{os.urandom(8).hex()}")
        folder.marker.touch()
        try:
            yield folder
        finally:
            shutil.rmtree(scratch, ignore_errors=True)
