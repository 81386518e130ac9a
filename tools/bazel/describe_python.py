"""Prints, as JSON, where this Python keeps what the C++ build needs. Imports none of it.

TENSORFLOW_FOLDER names a tensorflow package that this Python cannot see, as while pip isolates a build.
"""

import importlib.metadata
import importlib.util
import json
import os
import runpy
import sys
import sysconfig
from pathlib import Path
from types import SimpleNamespace

# Importing the package would fail if it was last built for another release.
_releases = SimpleNamespace(
    **runpy.run_path(f"{Path(__file__).resolve().parents[2]}/python/graph_transforms/_releases.py")
)


def distribution_of(folder: Path, release: str) -> str | None:
    """The name that pip knows this TensorFlow by, such as tensorflow-cpu."""
    library = f"{folder.name}/{_releases.LIBRARY},"
    names = [
        distribution.name
        for distribution in importlib.metadata.distributions(path=[str(folder.parent)])
        if library in (distribution.read_text("RECORD") or "") and distribution.version.startswith(f"{release}.")
    ]
    return min(names, default=None)


def describe_tensorflow() -> dict[str, str | None] | None:
    folder = os.environ.get("TENSORFLOW_FOLDER") or _releases.tensorflow_folder()
    if folder is None:
        return None
    release = _releases.release_in(folder)
    distribution = distribution_of(Path(folder), release)
    return {"folder": folder, "release": release, "distribution": distribution, "refusal": _releases.refusal(release)}


def describe() -> dict[str, object]:
    pybind11 = importlib.util.find_spec("pybind11")
    return {
        "python": sys.executable,
        "headers": sysconfig.get_path("include"),
        "pybind11": os.path.dirname(pybind11.origin) if pybind11 and pybind11.origin else None,
        "tensorflow": describe_tensorflow(),
    }


if __name__ == "__main__":
    print(json.dumps(describe()))
