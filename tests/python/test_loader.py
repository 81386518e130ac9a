"""Importing the package beside the right TensorFlow, another one, or none."""

import os
import subprocess
import sys

import pytest


def run_python(code, **environment):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, env=os.environ | environment)


def test_loading_is_silent_and_leaves_stderr_working():
    result = run_python(
        "import sys; from graph_transforms._loader import native;"
        "print('tensorflow' in sys.modules, 'importlib.metadata' in sys.modules, file=sys.stderr)"
    )
    assert (result.returncode, result.stderr) == (0, "False False\n")


@pytest.mark.parametrize(
    ("setup_py", "found"),
    [("_VERSION = '2.20.0'\n", "2.20.0"), ("_VERSION = '2.210.0'\n", "2.210.0"), ("", "an unknown release")],
)
def test_another_tensorflow_release_is_refused(tmp_path, setup_py, found):
    package = tmp_path / "tensorflow"
    (package / "tools/pip_package").mkdir(parents=True)
    (package / "__init__.py").touch()
    (package / "tools/pip_package/setup.py").write_text(setup_py)
    error = run_python("import graph_transforms._loader", PYTHONPATH=str(tmp_path)).stderr
    assert "ImportError: graph_transforms needs TensorFlow 2.21" in error
    assert f"{package} holds {found}. Run: pip install 'tensorflow==2.21.*'" in error


def test_a_missing_tensorflow_is_named():
    error = run_python("import sys; sys.modules['tensorflow'] = None; import graph_transforms._loader").stderr
    assert "ImportError: graph_transforms needs TensorFlow 2.21" in error
    assert "it is not installed" in error
