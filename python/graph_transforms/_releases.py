"""Which releases of TensorFlow are supported, and which one is installed.

The build reads this file too, and so does every command as it starts: it imports nothing slow, least of all tensorflow.
"""

import importlib.util
import os

SUPPORTED = ("2.16", "2.17", "2.18", "2.19", "2.20", "2.21", "2.22")
LIBRARY = "libtensorflow_framework.so.2"
# The file beside the extension that names the release it was built for.
BUILT_FOR = "_native.release"
REBUILD = "Rebuild it: run `pip install --no-cache-dir .` in its source folder, or tools/build if it runs from there"


def tensorflow_folder() -> str | None:
    spec = importlib.util.find_spec("tensorflow")
    return os.path.dirname(spec.origin) if spec and spec.origin else None


def _rest_of_line(path: str, start: str) -> str:
    try:
        with open(path, encoding="utf-8") as lines:
            return next(line for line in lines if line.startswith(start)).removeprefix(start).strip(" '\"\n")
    except (OSError, StopIteration):
        return ""


def release_in(folder: str) -> str:
    """Reads the package's own files, which stay right when tensorflow and tensorflow-cpu overwrite each other."""
    header = os.path.join(folder, "include/tensorflow/core/public/version.h")  # Has the version up to 2.19.
    numbers = [_rest_of_line(header, f"#define TF_{part}_VERSION") for part in ("MAJOR", "MINOR")]
    if not all(numbers):
        numbers = _rest_of_line(os.path.join(folder, "tools/pip_package/setup.py"), "_VERSION =").split(".")[:2]
    return ".".join(numbers) or "of an unknown release"


def refusal(release: str) -> str | None:
    """Says what to do about a release that is not supported."""
    if release in SUPPORTED:
        return None
    return (
        f"graph-transforms supports TensorFlow {SUPPORTED[0]} to {SUPPORTED[-1]}, not TensorFlow {release}. "
        "Install it in a new virtual environment, where it brings a release that it supports"
    )


def _built_for() -> str | None:
    try:
        with open(os.path.join(os.path.dirname(__file__), BUILT_FOR), encoding="utf-8") as record:
            return record.read().strip()
    except FileNotFoundError:  # A checkout that is not built yet.
        return None


def requirement() -> str:
    return f"tensorflow=={_built_for() or SUPPORTED[-1]}.*"


def refuse_another_release() -> None:
    """Each release has its own C++ ABI, so the extension would crash with any but the one that it was built for."""
    built_for, folder = _built_for(), tensorflow_folder()
    if built_for and folder and (release := release_in(folder)) != built_for:
        raise ImportError(
            f"graph-transforms was built for TensorFlow {built_for}, but {folder} holds TensorFlow {release}. "
            f"{refusal(release) or REBUILD}. Or go back to '{requirement()}'"
        )
