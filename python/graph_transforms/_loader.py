"""Loads the extension, as `native`, after the TensorFlow library that it is linked against.

Every command starts here, so this imports nothing slow, least of all the tensorflow package.
"""

import ctypes
import os
import sys

from graph_transforms import _releases


class MutedStderr:
    """TensorFlow's static initializers write to stderr, and no setting turns that off."""

    def __enter__(self) -> None:
        with open(os.devnull, "wb") as null:
            self._stderr = os.dup(2)
            os.dup2(null.fileno(), 2)

    def __exit__(self, *_: object) -> None:
        os.dup2(self._stderr, 2)
        os.close(self._stderr)


_TENSORFLOW = _releases.tensorflow_folder()
if _TENSORFLOW is None:
    raise ImportError(
        f"graph-transforms needs TensorFlow, which is not installed. Run: pip install '{_releases.requirement()}'"
    )
_FRAMEWORK = os.path.join(_TENSORFLOW, _releases.LIBRARY)
try:
    with MutedStderr():
        ctypes.CDLL(_FRAMEWORK)
except OSError as error:
    raise ImportError(f"graph-transforms cannot load TensorFlow: {error}. Reinstall TensorFlow") from None

try:
    import graph_transforms._native as native
except ImportError as error:
    raise ImportError(f"graph-transforms cannot load its extension: {error}. {_releases.REBUILD}") from None

_RUNNER = [os.path.join(os.path.dirname(__file__), "_runner.py"), _FRAMEWORK, native.__file__]
native.set_runner_command([os.fsencode(word) for word in (sys.executable or "", "-I", "-S", *_RUNNER)])

__all__ = ["native"]
