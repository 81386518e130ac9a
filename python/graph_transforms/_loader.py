"""Loads the extension, as `native`, after the TensorFlow library that it is linked against.

Every command starts here, so this imports nothing slow, least of all the tensorflow package.
"""

import ctypes
import os
import sys

from graph_transforms import _releases

_REBUILD = "Rebuild it: run `pip install --no-cache-dir .` in its source folder, or tools/build if it runs from there"


def _built_for() -> str | None:
    try:
        with open(os.path.join(os.path.dirname(__file__), _releases.BUILT_FOR), encoding="utf-8") as record:
            return record.read().strip()
    except FileNotFoundError:  # A checkout that is not built yet.
        return None


def _matching_tensorflow() -> str:
    """Returns TensorFlow's folder. Each release has its own C++ ABI, so the extension would crash with another."""
    built_for, folder = _built_for(), _releases.tensorflow_folder()
    requirement = f"tensorflow=={built_for or _releases.SUPPORTED[-1]}.*"
    if folder is None:
        raise ImportError(
            f"graph-transforms needs TensorFlow, which is not installed. Run: pip install '{requirement}'"
        )
    release = _releases.release_in(folder)
    if built_for not in (None, release):
        raise ImportError(
            f"graph-transforms was built for TensorFlow {built_for}, but {folder} holds TensorFlow {release}. "
            f"{_releases.refusal(release) or _REBUILD}. Or go back to '{requirement}'"
        )
    return folder


class MutedStderr:
    """TensorFlow's static initializers write to stderr, and no setting turns that off."""

    def __enter__(self) -> None:
        with open(os.devnull, "wb") as null:
            self._stderr = os.dup(2)
            os.dup2(null.fileno(), 2)

    def __exit__(self, *_: object) -> None:
        os.dup2(self._stderr, 2)
        os.close(self._stderr)


_FRAMEWORK = os.path.join(_matching_tensorflow(), _releases.LIBRARY)
try:
    with MutedStderr():
        ctypes.CDLL(_FRAMEWORK)
except OSError as error:
    raise ImportError(f"graph-transforms cannot load TensorFlow: {error}. Reinstall TensorFlow") from None

try:
    import graph_transforms._native as native
except ImportError as error:
    raise ImportError(f"graph-transforms cannot load its extension: {error}. {_REBUILD}") from None

_RUNNER = [os.path.join(os.path.dirname(__file__), "_runner.py"), _FRAMEWORK, native.__file__]
native.set_runner_command([os.fsencode(word) for word in (sys.executable or "", "-I", "-S", *_RUNNER)])

__all__ = ["native"]
