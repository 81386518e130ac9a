"""Importing the package beside the TensorFlow that it was built for, another one, or none."""

import importlib.metadata
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import tensorflow as tf

import graph_transforms
from graph_transforms import _releases
from support.releases import fake_tensorflow

MODEL = Path(__file__).parents[2] / "examples/digits.pb"
COMMANDS = importlib.metadata.distribution("graph-transforms").entry_points.select(group="console_scripts").names
RELEASE = ".".join(tf.__version__.split(".")[:2])


def run_python(code, **environment):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, env=os.environ | environment)


def copy_package(site, built_for):
    """The package without its extension, as if built for that release."""
    ignored = shutil.ignore_patterns("*.so", "__pycache__")
    package = shutil.copytree(Path(graph_transforms.__file__).parent, site / "graph_transforms", ignore=ignored)
    (package / _releases.BUILT_FOR).write_text(f"{built_for}\n")


def import_error(site, code="from graph_transforms import transform_file"):
    result = run_python(code, PYTHONPATH=str(site))
    assert result.returncode == 1
    return result.stderr.splitlines()[-1].removeprefix("ImportError: ")


def test_loading_is_silent_and_leaves_stderr_working():
    result = run_python(
        "import sys; from graph_transforms._loader import native;"
        "print('tensorflow' in sys.modules, 'importlib.metadata' in sys.modules, file=sys.stderr)"
    )
    assert (result.returncode, result.stderr) == (0, "False False\n")


def test_the_installed_release_is_read_rightly():
    assert _releases.release_in(_releases.tensorflow_folder()) == RELEASE


@pytest.mark.parametrize(("first", "second"), [("2.19.1", "2.16.2"), ("2.16.2", "2.22.1")])
def test_a_release_written_over_another_is_the_one_that_counts(tmp_path, first, second):
    fake_tensorflow(tmp_path, first, "tensorflow-cpu")
    assert _releases.release_in(fake_tensorflow(tmp_path, second)) == second[:4]


@pytest.mark.parametrize(
    ("version", "advice"),
    [("2.16.2", "Rebuild it"), ("2.22.0", "Rebuild it"), ("2.15.1", "2.16 to 2.22"), ("2.210.0", "2.16 to 2.22")],
)
def test_a_change_of_release_is_explained(tmp_path, version, advice):
    copy_package(tmp_path, "2.21")
    folder = fake_tensorflow(tmp_path, version)
    error = import_error(tmp_path, "import graph_transforms")
    assert f"built for TensorFlow 2.21, but {folder} holds TensorFlow {version.rpartition('.')[0]}. " in error
    assert advice in error


@pytest.mark.parametrize("name", sorted(COMMANDS))
def test_every_command_explains_a_change_of_release(tmp_path, name):
    copy_package(tmp_path, "2.21")
    fake_tensorflow(tmp_path, "2.19.1")
    result = subprocess.run(
        [Path(sys.executable).with_name(name), MODEL, f"--out_dir={tmp_path / 'out'}"],
        env=os.environ | {"PYTHONPATH": str(tmp_path)},
        capture_output=True,
        text=True,
    )
    assert result.returncode > 0
    assert "built for TensorFlow 2.21" in result.stderr
    assert "Rebuild it" in result.stderr
    assert "Traceback" not in result.stderr


def test_a_missing_tensorflow_is_named(tmp_path):
    copy_package(tmp_path, "2.19")
    error = import_error(tmp_path, "import sys; sys.modules['tensorflow'] = None; from graph_transforms import load")
    assert error.endswith("not installed. Run: pip install 'tensorflow==2.19.*'")


def test_a_damaged_tensorflow_is_named(tmp_path):
    copy_package(tmp_path, "2.19")
    fake_tensorflow(tmp_path, "2.19.0")
    assert import_error(tmp_path).endswith("Reinstall TensorFlow")


def test_a_missing_extension_is_named(tmp_path):
    copy_package(tmp_path, RELEASE)
    assert "cannot load its extension" in import_error(tmp_path)
