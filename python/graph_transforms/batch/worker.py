"""The worker process: answers its supervisor's calls until the batch ends."""

import ctypes
import os
import pickle
import select
import signal
import socket

from graph_transforms.batch.task import Task

_PR_SET_PDEATHSIG = 1
_IDLE_POLL_MILLISECONDS = 1000


def _answer(function: str, task: Task, arguments: tuple[object, ...]) -> object:
    try:
        from graph_transforms.batch import exporting  # Without the right TensorFlow, this is the error to report.

        return getattr(exporting, function)(task, *arguments)
    except OSError as error:
        return task.failed(f"cannot use '{error.filename or task.output}': {error.strerror}")
    except (ValueError, RuntimeError, ImportError) as error:
        return task.failed(str(error))
    except Exception as error:  # Such as MemoryError, whose text alone says little.
        return task.failed(f"{type(error).__name__}: {error}")


def main(descriptor: str, parent: str, marker: str) -> None:
    # Whatever kills the supervisor kills this process too, even in the middle of native code.
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the supervisor's to handle.
    os.environ["KERAS_BACKEND"] = "tensorflow"  # For Keras files, whatever the user trains with.
    channel = socket.socket(fileno=int(descriptor))
    calls = channel.makefile("rb")
    incoming = select.poll()
    incoming.register(channel, select.POLLIN)
    while os.getppid() == int(parent):
        if incoming.poll(_IDLE_POLL_MILLISECONDS):
            channel.sendall(pickle.dumps(_answer(*pickle.load(calls))))
        elif not os.path.exists(marker):  # An executor's threads may outlive the batch.
            break
    os._exit(0)  # Unloading TensorFlow is slow.
