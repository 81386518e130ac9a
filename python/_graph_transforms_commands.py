"""The commands that pip installs. Most run the same C++ as the programs that Bazel builds.

This is outside the package, whose import fails beside the wrong TensorFlow: a command says that without a traceback.
"""

import atexit
import importlib
import os
import signal
import sys
from types import ModuleType


def _load(module: str, command: str) -> ModuleType:
    try:
        return importlib.import_module(f"graph_transforms.{module}")
    except ImportError as error:
        print(f"{command}: error: {error}", file=sys.stderr)
        sys.exit(1 if command == "export_graphs" else 255)


def _run(name: str) -> None:
    # Python's handlers would not run until the C++ returns.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    os.environ["KERAS_BACKEND"] = "tensorflow"  # For Keras files, whatever the user trains with.
    program = getattr(_load("_loader", name).native, name)
    code = program([os.fsencode(argument) for argument in sys.argv[1:]])
    try:
        atexit._run_exitfuncs()  # Tracing a Keras model leaves temporary files to them.
        print(end="", flush=True)  # What a plugin has printed.
    finally:
        os._exit(code)  # The output is complete, and unloading TensorFlow is slow.


def transform_graph() -> None:
    _run("transform_graph")


def summarize_graph() -> None:
    _run("summarize_graph")


def benchmark_model() -> None:
    _run("benchmark_model")


def compare_graphs() -> None:
    _run("compare_graphs")


def strip_pruning_vars() -> None:
    _run("strip_pruning_vars")


def export_graphs() -> None:
    try:
        _load("batch.command", "export_graphs").main()
    except KeyboardInterrupt:  # While it starts.
        sys.exit(130)
