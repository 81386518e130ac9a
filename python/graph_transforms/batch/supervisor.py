"""Runs a task in a worker process, so that a crash or a timeout costs one model and never the executor.

Native code cannot be interrupted, so each of the executor's threads keeps a process that it can kill. That is a plain
subprocess because Dask's workers are daemonic, and may not have multiprocessing children.
"""

import contextlib
import dataclasses
import math
import os
import pickle
import select
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
import weakref
from typing import Any

from graph_transforms.batch import memory
from graph_transforms.batch.results import Result
from graph_transforms.batch.task import Stale, Task

_POLL_MILLISECONDS = 100
_SECONDS_TO_CLEAR_UP = 5
_START = "import sys; sys.path[:] = sys.argv[4:]; from graph_transforms.batch.worker import main; main(*sys.argv[1:4])"

_budget = memory.Budget()
_thread = threading.local()


class _Died(Exception):
    pass


class _Abandoned(Exception):
    pass


def _end(process: "subprocess.Popen[bytes]") -> None:
    """SIGTERM ends a worker at once, unless it is writing: then it first clears up."""
    process.terminate()
    with contextlib.suppress(subprocess.TimeoutExpired):
        process.wait(_SECONDS_TO_CLEAR_UP)
    process.kill()


class _Worker:
    """A worker process, which ends with this object."""

    def __init__(self, task: Task) -> None:
        self._purpose = self._purpose_of(task)
        resources = contextlib.ExitStack()
        self.close = weakref.finalize(self, resources.close)
        self._log = resources.enter_context(tempfile.TemporaryFile("a+b", buffering=0))  # noqa: SIM115
        self._socket, theirs = socket.socketpair()
        resources.enter_context(self._socket)
        self._replies = resources.enter_context(self._socket.makefile("rb"))
        with theirs:
            arguments = map(str, (theirs.fileno(), os.getpid(), task.folder.marker, *sys.path))
            self._process = subprocess.Popen(
                [sys.executable, "-c", _START, *arguments],
                stdin=subprocess.DEVNULL,
                stdout=self._log,
                stderr=self._log,
                pass_fds=[theirs.fileno()],
            )
        resources.enter_context(self._process)
        resources.callback(_end, self._process)

    @staticmethod
    def _purpose_of(task: Task) -> object:
        # A library cannot be unloaded, and would change the results of a model that did not ask for it.
        return task.folder.marker, task.model.options["load_library"]

    def can_run(self, task: Task) -> bool:
        return self._process.poll() is None and self._purpose == self._purpose_of(task)

    def call(self, seconds: float, function: str, task: Task, *arguments: object) -> Any:
        """Calls a function of `exporting` in the process."""
        deadline = time.monotonic() + seconds
        self._log.truncate(0)
        reply = select.poll()
        reply.register(self._socket, select.POLLIN)
        try:
            self._socket.sendall(pickle.dumps((function, task, arguments)), socket.MSG_NOSIGNAL)
            while not reply.poll(max(0, min(_POLL_MILLISECONDS, (deadline - time.monotonic()) * 1000))):
                _check_wanted(task)
                if time.monotonic() >= deadline:
                    raise _Abandoned(f"timed out after {task.timeout:g} s; raise --timeout to allow more")
            return pickle.load(self._replies)
        except (ConnectionError, EOFError, pickle.UnpicklingError):
            raise _Died(self._cause_of_death()) from None

    def _cause_of_death(self) -> str:
        code = self._process.wait()
        cause = f"signal {-code}: {signal.strsignal(-code)}" if code < 0 else f"exit status {code}"
        if code == -signal.SIGKILL:
            cause += ", perhaps for lack of memory"
        self._log.seek(max(0, self._log.seek(0, os.SEEK_END) - 1000))
        return f"its worker process died ({cause})\n{self._log.read().decode(errors='replace')}".strip()


def _check_wanted(task: Task) -> None:
    if not task.folder.marker.exists():
        raise _Abandoned(f"the batch was stopped, or this worker does not share the folder '{task.folder.path}'")


class _Attempts:
    """The tries at one task, and the time they took. Waiting for memory does not count."""

    def __init__(self, task: Task) -> None:
        self.task = task
        self.seconds = 0.0

    def run(self, alone: bool) -> Result:
        task = self.task
        found: Result | Stale = self._call("check")
        if isinstance(found, Result):
            return found
        needed = math.inf if alone else memory.needed_for(found.bytes, task.model.options.get("verify") is not False)
        scratch = task.folder.new_scratch()
        with _budget.reserve(needed, task.memory_gb and task.memory_gb * 1e9):
            try:
                result: Result = self._call("export", found, scratch)
            finally:
                shutil.rmtree(scratch, ignore_errors=True)
        return result

    def _call(self, function: str, *arguments: object) -> Any:
        _check_wanted(self.task)
        start = time.monotonic()
        if not (hasattr(_thread, "worker") and _thread.worker.can_run(self.task)):
            _thread.worker = _Worker(self.task)
        try:
            return _thread.worker.call((self.task.timeout or math.inf) - self.seconds, function, self.task, *arguments)
        except BaseException:
            _thread.worker.close()
            raise
        finally:
            self.seconds += time.monotonic() - start


def supervise(task: Task) -> Result:
    attempts = _Attempts(task)
    try:
        try:
            result = attempts.run(alone=False)
        except _Died:
            # It may not be this model's fault: an earlier one did damage, or a neighbour took the memory.
            result = attempts.run(alone=True)
    except (_Died, _Abandoned, OSError) as error:
        result = task.failed(str(error))
    declined = result.declined if task.explain else []
    return dataclasses.replace(result, seconds=round(attempts.seconds, 6), declined=declined)
