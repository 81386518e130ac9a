"""Plans a batch, hands its models to an executor and writes the reports."""

from __future__ import annotations

import contextlib
import math
import os
import queue
import time
from collections import Counter, deque
from collections.abc import Callable, Generator, Iterable, Sequence
from concurrent import futures
from pathlib import Path
from typing import TYPE_CHECKING

from graph_transforms._arguments import StrPath, is_path
from graph_transforms._options import Options
from graph_transforms.batch.folder import RESERVED_NAMES, claimed
from graph_transforms.batch.manifest import read_manifest
from graph_transforms.batch.options import Settings, absolute
from graph_transforms.batch.page import page
from graph_transforms.batch.plan import Model, check_names, inputs_of, refuse_overwriting
from graph_transforms.batch.results import BatchReport, Result
from graph_transforms.batch.supervisor import supervise
from graph_transforms.batch.task import Task

if TYPE_CHECKING:
    from typing_extensions import Unpack

_MOST_SUBMITTED = 1024
_MOST_SUBMISSIONS = 3
_CANCELLED = "the executor cancelled the batch, as Dask does when its scheduler is lost; run the batch again to resume"


def export(
    models: StrPath | Iterable[StrPath] = (),
    out_dir: StrPath = "",
    *,
    manifest: StrPath | None = None,
    jobs: int | None = None,
    executor: futures.Executor | None = None,
    timeout: float | None = None,
    memory_gb: float | None = None,
    force: bool = False,
    explain: bool = False,
    progress: Callable[[Result, int, int], object] | None = None,
    **options: Unpack[Options],
) -> BatchReport:
    """Does what the export_graphs command does; the keywords are its flags, and `verify` is on by default.

    `executor` takes the place of the local pool, and is left open. `progress` is called in this thread with each
    result, the number of models done and the total.

    A model that fails is in the report's `failed`. Raises ValueError, before any work, for a bad request, and OSError
    if `out_dir` cannot be written.
    """
    from importlib.metadata import version  # Slow to import, and workers import this module too.

    start = time.monotonic()
    for name, value in ("jobs", jobs), ("timeout", timeout), ("memory_gb", memory_gb):
        if value is not None and not value > 0:
            raise ValueError(f"{name} must be more than 0, not {value}")
    if not is_path(out_dir):
        raise ValueError("out_dir is required")
    destination = Path(os.path.realpath(absolute(out_dir)))
    planned = _plan(models, manifest, Settings.of(options), destination)
    our_version = version("graph-transforms")

    with claimed(destination) as folder, contextlib.ExitStack() as stack:
        if executor is None:
            executor = stack.enter_context(futures.ThreadPoolExecutor(jobs or len(os.sched_getaffinity(0))))
            jobs = None  # The pool is the limit, and is quicker with work waiting.
        ordered = sorted(planned, key=_rough_size, reverse=True)  # A large model that starts last would end alone.
        tasks = [Task(model, folder, our_version, force, explain, timeout, memory_gb) for model in ordered]
        results = {}
        for result in stack.enter_context(contextlib.closing(_results(tasks, executor, jobs or _MOST_SUBMITTED))):
            results[result.name] = result
            if progress:
                progress(result, len(results), len(tasks))
        report = BatchReport(our_version, round(time.monotonic() - start, 3), [results[m.name] for m in planned])
        folder.write("report.json", report.json_lines())
        folder.write("report.html", page(report))
    return report


def _plan(paths: StrPath | Iterable[StrPath], manifest: StrPath | None, flags: Settings, out_dir: Path) -> list[Model]:
    models: list[Model] = []
    settings = Settings.defaults() | flags
    inputs = []
    if manifest is not None:
        inputs.append(Path(absolute(manifest)))
        settings, models = read_manifest(inputs[0], flags)
    for path in [paths] if isinstance(paths, str | os.PathLike) else paths:
        if not is_path(path):
            raise ValueError(f"a model must be a path, not {path!r}")
        models.append(Model.at(absolute(path), settings))
    if not models:
        raise ValueError("there are no models to export; name some, or a --manifest with [[models]] tables")
    check_names(models)
    inputs += [file for model in models for file in inputs_of(model)]
    refuse_overwriting(inputs, out_dir, [*RESERVED_NAMES, *(model.output_name for model in models)])
    return models


def _rough_size(model: Model) -> float:
    return os.path.getsize(model.path) if os.path.isfile(model.path) else math.inf


def _results(tasks: Sequence[Task], executor: futures.Executor, at_once: int) -> Generator[Result, None, None]:
    """Yields one result per task, as each ends. Closing it early stops the workers."""
    waiting = deque(tasks)
    submitted: dict[futures.Future[Result], Task] = {}
    ended: queue.SimpleQueue[futures.Future[Result]] = queue.SimpleQueue()
    losses: Counter[str] = Counter()
    try:
        while waiting or submitted:
            if waiting and len(submitted) < at_once:
                task = waiting.popleft()
                try:
                    future = executor.submit(supervise, task)
                except Exception as error:
                    yield task.failed(f"the executor did not accept it: {error!r}")
                else:
                    submitted[future] = task
                    future.add_done_callback(ended.put)
                continue
            future = ended.get()
            task = submitted.pop(future)
            try:
                result = future.result()
            except futures.CancelledError:
                # Dask does this on losing its scheduler, and would then accept more work and never answer.
                yield from (unfinished.failed(_CANCELLED) for unfinished in (task, *submitted.values(), *waiting))
                return
            except Exception as error:
                # A model cannot harm the executor. Dask, though, blames a worker's death on every task that it held.
                losses[task.model.name] += 1
                if losses[task.model.name] < _MOST_SUBMISSIONS:
                    waiting.append(task)
                    continue
                result = task.failed(f"the executor lost it {_MOST_SUBMISSIONS} times: {error!r}")
            yield result
    finally:
        tasks[0].folder.stop()
        futures.wait([future for future in submitted if not future.cancel()])
