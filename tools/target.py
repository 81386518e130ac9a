"""Finds the TensorFlow to build against: the one in the environment that the package is going into."""

import json
import os
import runpy
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

_TOOLS = Path(__file__).resolve().parent
_RELEASES = runpy.run_path(str(_TOOLS.parent / "python/graph_transforms/_releases.py"))
NEWEST: str = _RELEASES["SUPPORTED"][-1]
BUILT_FOR: str = _RELEASES["BUILT_FOR"]

# How uv, pip's venv-isolation and `python -m build` name the environment that they make for one build.
_THROWAWAY_PREFIXES = (".tmp", "pip-build-env-", "build-env-")


class TensorFlow(NamedTuple):
    folder: str
    release: str
    distribution: str | None  # None if pip does not know it, and so would write over it.


def tensorflow_of(python: str, environment: Mapping[str, str] = os.environ) -> TensorFlow | None:
    """Ends the build if that Python has a release that is not supported."""
    command = [python, "-B", str(_TOOLS / "bazel/describe_python.py")]
    try:
        found = json.loads(subprocess.check_output(command, env=environment))["tensorflow"]
    except (OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"Cannot ask '{python}' which TensorFlow it has: {error}")
    if found and (refusal := found.pop("refusal")):
        sys.exit(f"{refusal}. It found {found['folder']}.")
    return TensorFlow(**found) if found else None


def target_tensorflow() -> TensorFlow | None:
    python = os.environ.get("PYTHON_BIN_PATH")
    if not python and Path(sys.prefix).name.startswith(_THROWAWAY_PREFIXES):
        # A wrong guess would make the installer replace the user's TensorFlow.
        sys.exit(
            "graph-transforms is built against the TensorFlow that you have, and this installer does not tell a build "
            "which environment it is for. Name that environment's Python, as in:\n"
            '  PYTHON_BIN_PATH="$(uv python find)" uv pip install --no-cache .'
        )
    environment = dict(os.environ)
    if "pip-build-env-" in environment.get("PYTHONPATH", ""):
        # pip runs the environment's own Python, and hides its packages with these.
        del environment["PYTHONPATH"]
        environment.pop("PYTHONNOUSERSITE", None)
    return tensorflow_of(python or sys.executable, environment)
