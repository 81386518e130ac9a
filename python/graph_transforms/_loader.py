"""Loads the extension, as `native`, after the TensorFlow library that it is linked against.

Every command starts here, so this imports nothing slow, least of all the tensorflow package.
"""

import ctypes
import importlib.util
import os
import sys

TENSORFLOW_RELEASE = "2.21"


def _installed_version(folder: str) -> str:
    """Reads the version from the package's own files, which works under any distribution name (tensorflow-cpu)."""
    try:
        with open(os.path.join(folder, "tools", "pip_package", "setup.py"), encoding="utf-8") as setup:
            return next(line for line in setup if line.startswith("_VERSION =")).partition("=")[2].strip(" '\"\n")
    except (OSError, StopIteration):
        return "an unknown release"


def _tensorflow_folder() -> str:
    need = f"graph_transforms needs TensorFlow {TENSORFLOW_RELEASE}, whose C++ libraries it is built against"
    remedy = f"Run: pip install 'tensorflow=={TENSORFLOW_RELEASE}.*'"
    spec = importlib.util.find_spec("tensorflow")
    if spec is None or spec.origin is None:
        raise ImportError(f"{need}, but it is not installed. {remedy}")
    folder = os.path.dirname(spec.origin)
    version = _installed_version(folder)
    if not version.startswith(f"{TENSORFLOW_RELEASE}."):
        raise ImportError(f"{need}, but {folder} holds {version}. {remedy}")
    return folder


def _load_quietly(library: str) -> None:
    """The library's static initializers write to stderr, and no setting turns that off."""
    with open(os.devnull, "wb") as null:
        stderr = os.dup(2)
        os.dup2(null.fileno(), 2)
        try:
            ctypes.CDLL(library)
        finally:
            os.dup2(stderr, 2)
            os.close(stderr)


_FRAMEWORK = os.path.join(_tensorflow_folder(), "libtensorflow_framework.so.2")
_load_quietly(_FRAMEWORK)

import graph_transforms._native as native  # noqa: E402

_RUNNER = [os.path.join(os.path.dirname(__file__), "_runner.py"), _FRAMEWORK, native.__file__]
native.set_runner_command([os.fsencode(word) for word in (sys.executable or "", "-I", "-S", *_RUNNER)])

__all__ = ["native"]
