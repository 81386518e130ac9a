"""The commands that pip installs. Each runs the same C++ as the program that Bazel builds."""

import os
import signal
import sys


def _run(name: str) -> None:
    # Python's handlers would not run until the C++ returns.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    os.environ["KERAS_BACKEND"] = "tensorflow"  # For Keras files, whatever the user trains with.
    try:
        from graph_transforms._loader import native
    except ImportError as error:
        print(f"{name}: error: {error}", file=sys.stderr)
        sys.exit(255)
    code = getattr(native, name)([os.fsencode(argument) for argument in sys.argv[1:]])
    try:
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
