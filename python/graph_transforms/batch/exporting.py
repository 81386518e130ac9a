"""What a worker does with one model: judges whether its output is up to date, and exports it if not.

A model's record has three lines: the fingerprint of all that went in, the checksum of what came out, and the result.
It is never flushed to disk, since one that is lost, cut short or out of date only has its model exported again.
"""

import dataclasses
import functools
import hashlib
import json
import os
import zlib
from collections.abc import Container, Iterator
from pathlib import Path

import xxhash

from graph_transforms._loader import native
from graph_transforms._sources import keras_releases
from graph_transforms._transform import files_read_by, native_request
from graph_transforms.batch.folder import Folder
from graph_transforms.batch.plan import SAVED_MODEL_FILES, refuse_overwriting
from graph_transforms.batch.results import Result
from graph_transforms.batch.task import Stale, Stamp, Task
from graph_transforms.report import Report

_SAVED_MODEL_PARTS = {*SAVED_MODEL_FILES, "variables", "assets", "assets.extra", "fingerprint.pb"}
_block = memoryview(bytearray(1 << 18))


def _blocks(path: str | Path) -> Iterator[memoryview]:
    with open(path, "rb", buffering=0) as file:
        while size := file.readinto(_block):
            yield _block[:size]


def _file_digest(path: str | Path) -> str:
    digest = xxhash.xxh3_128()  # SHA-256 would take longer than the transforms.
    for block in _blocks(path):
        digest.update(block)
    return digest.hexdigest()


def _digest_of(*values: object) -> str:
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()


def _checksum(output: Path, parts: Container[str] | None = _SAVED_MODEL_PARTS) -> str:
    """Finding damage needs no more than a CRC. What a user has put beside a SavedModel's parts is no damage."""
    if output.is_dir():
        entries = (entry for entry in output.iterdir() if parts is None or entry.name in parts)
        return _digest_of({entry.name: _checksum(entry, None) for entry in entries})
    crc = functools.reduce(lambda crc, block: zlib.crc32(block, crc), _blocks(output), 0)
    return f"{output.stat().st_size}:{crc:08x}"


@functools.cache
def _build() -> str:
    """Tells apart builds that share a version number."""
    return _file_digest(native.__file__)


def _fingerprint(task: Task, files: list[Path]) -> str:
    # Only for assets does the place matter: a GraphDef holds their paths.
    assets = [str(file) for file in files if file.is_relative_to(files[0].with_name("assets"))]
    # The run itself knows best what to say of a file that is missing, and may not need it.
    contents = [_file_digest(file) if file.is_file() else None for file in files]
    return _digest_of(task.version, _build(), task.model.options, assets, contents, *keras_releases(files[0]))


def _stamp(file: Path) -> Stamp | None:
    try:
        status = file.stat()
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_ctime_ns


def _recorded(task: Task, fingerprint: str) -> Result | None:
    try:
        went_in, came_out, result = task.folder.record(task.model.output_name).read_text().splitlines()
        return Result.from_json(result) if went_in == fingerprint and came_out == _checksum(task.output) else None
    except (OSError, ValueError, KeyError, TypeError):  # No record, a damaged one, or no output.
        return None


@functools.cache
def _recover(folder: Folder) -> None:
    """Once for each run, since it goes through the whole folder."""
    native.recover_from_killed_runs(os.fsencode(folder.path))


def _request(task: Task, output: Path) -> native.Request:
    request = native_request(in_graph=task.model.path, out_graph=output, quiet=True, **task.model.options)
    request.transforms_folder = os.fsencode(task.model.settings.transforms_folder)
    request.always_try_to_verify = True
    return request


def _refuse_pipes(paths: list[Path]) -> None:
    for path in paths:
        if path.exists() and not (path.is_file() or path.is_dir()):
            raise ValueError(f"'{path}' is a pipe or a device, which cannot be read twice; save it as a file")


def check(task: Task) -> Result | Stale:
    model = task.model
    _recover(task.folder)
    _refuse_pipes([model.path])
    files = files_read_by(_request(task, task.output))
    _refuse_pipes(files)
    refuse_overwriting(files, task.folder.path, [model.output_name])
    stamps = {file: _stamp(file) for file in files}
    fingerprint = _fingerprint(task, files)
    if not task.force and (result := _recorded(task, fingerprint)):
        return dataclasses.replace(result, name=model.name, status="skipped", path=str(model.path))
    return Stale(fingerprint, sum(file.stat().st_size for file in files if file.is_file()), stamps)


def export(task: Task, stale: Stale, scratch: Path) -> Result:
    model = task.model
    staged = scratch / model.output_name
    report = Report.from_json(native.transform_file(_request(task, staged))[0])
    shared = {name: value for name, value in vars(report).items() if name in Result.__dataclass_fields__}
    result = Result(model.name, "ok", str(model.path), model.output_name, **shared)
    # If a file has changed since the check, the fingerprint is not that of what was exported.
    is_current = all(_stamp(file) == stamp for file, stamp in stale.stamps.items())
    fingerprint = stale.fingerprint if is_current else "changed"
    # The record goes first, so that no output is ever in place without one.
    task.folder.record(model.output_name).write_text(f"{fingerprint}\n{_checksum(staged)}\n{result.to_json()}\n")
    native.move_into_place(os.fsencode(staged), os.fsencode(task.output))
    return result
