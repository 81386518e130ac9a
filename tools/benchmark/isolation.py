"""Runs a function in a forked process.

The original can abort or run for hours, and TensorFlow's threads do not survive a fork. So the main process only
imports TensorFlow, and all work happens in children, which inherit the imports and the data for free.
"""

import os
import pickle
import resource
import signal
import tempfile
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")


class ChildFailedError(Exception):
    """The function raised, or its process died."""


class ChildTimedOutError(ChildFailedError):
    """An alarm that the function had set went off."""


def last_line(log: bytes) -> str:
    return log.decode(errors="replace").strip().rpartition("\n")[2]


def in_child(function: Callable[[], T]) -> T:
    with tempfile.TemporaryFile() as answer, tempfile.TemporaryFile() as log:
        child = os.fork()
        if child == 0:
            try:
                os.dup2(log.fileno(), 1)
                os.dup2(log.fileno(), 2)
                resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
                pickle.dump(function(), answer)
                answer.flush()
                os._exit(0)
            except Exception as error:
                os.write(2, f"\n{type(error).__name__}: {' '.join(str(error).split())}".encode())
            finally:
                os._exit(1)
        code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        if code == -signal.SIGALRM:
            raise ChildTimedOutError("stopped at the time cap")
        if code != 0:
            log.seek(0)
            cause = f"{signal.Signals(-code).name} " if code < 0 else ""
            raise ChildFailedError(cause + last_line(log.read()))
        answer.seek(0)
        result: T = pickle.load(answer)
        return result
