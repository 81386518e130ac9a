"""What the build back end asks for and writes, beside different releases of TensorFlow. Nothing compiles."""

import email
import os
import subprocess
import sys
import sysconfig
import tarfile
import venv
import zipfile
from pathlib import Path

import pytest

from support.releases import fake_tensorflow

ROOT = Path(__file__).parents[2]


@pytest.fixture
def target(tmp_path):
    """An empty virtual environment's folder of packages."""
    venv.create(tmp_path / "target", symlinks=True)
    return next(tmp_path.glob("target/lib/*/site-packages"))


def python_of(site):
    return site.parents[2] / "bin/python"


def call_backend(python, call, source=ROOT, **variables):
    """As under pip's isolation: only PYTHONPATH leads to the build's requirements, among them another TensorFlow."""
    path = os.pathsep.join(["/pip-build-env-0/site", sysconfig.get_path("purelib")])
    environment = {"PATH": os.environ["PATH"], "PYTHONPATH": path, "PYTHONNOUSERSITE": "1", **variables}
    code = f"from tools import build_backend; print(build_backend.{call})"
    return subprocess.run([python, "-c", code], cwd=source, env=environment, capture_output=True, text=True)


def wheel_of(python, out, source=ROOT, **variables):
    """Returns the wheel's version, and what it requires of TensorFlow."""
    done = call_backend(python, f"build_wheel({str(out)!r})", source, GRAPH_TRANSFORMS_SKIP_COMPILE="1", **variables)
    assert done.returncode == 0, done.stderr
    with zipfile.ZipFile(out / done.stdout.strip()) as wheel:
        metadata = email.message_from_bytes(wheel.read(next(n for n in wheel.namelist() if n.endswith("/METADATA"))))
    requirements = metadata.get_all("Requires-Dist")
    assert "rich>=13" in requirements
    return metadata["Version"].partition("+")[2], [line for line in requirements if line.startswith("tensorflow")]


@pytest.mark.parametrize(
    ("distribution", "version", "expected"),
    [
        ("tensorflow", "2.16.2", ("tf2.16", ["tensorflow==2.16.*"])),
        ("tensorflow-cpu", "2.19.1", ("tf2.19", ["tensorflow-cpu==2.19.*"])),
        (None, "2.20.0", ("tf2.20", [])),  # pip did not install it, and must not write over it.
    ],
)
def test_a_wheel_is_for_the_tensorflow_in_the_target(target, tmp_path, distribution, version, expected):
    fake_tensorflow(target, version, distribution)
    assert wheel_of(python_of(target), tmp_path) == expected
    assert "tensorflow" not in call_backend(python_of(target), "get_requires_for_build_wheel()").stdout


def test_an_empty_environment_gets_the_newest(target, tmp_path):
    assert wheel_of(python_of(target), tmp_path) == ("tf2.22", ["tensorflow==2.22.*"])
    assert "'tensorflow==2.22.*'" in call_backend(python_of(target), "get_requires_for_build_wheel()").stdout


@pytest.mark.parametrize("version", ["2.15.1", "2.23.0"])
def test_an_unsupported_release_is_refused_at_the_first_step(target, version):
    fake_tensorflow(target, version)
    done = call_backend(python_of(target), "get_requires_for_build_wheel()")
    assert done.returncode == 1
    assert done.stderr.startswith(f"graph-transforms supports TensorFlow 2.16 to 2.22, not TensorFlow {version[:4]}.")


def test_a_source_distribution_serves_any_release(target, tmp_path):
    name = call_backend(sys.executable, f"build_sdist({str(tmp_path)!r})").stdout.strip()
    assert "+" not in name
    with tarfile.open(tmp_path / name) as archive:
        archive.extractall(tmp_path, filter="data")
    source = tmp_path / name.removesuffix(".tar.gz")
    assert "Dynamic: Requires-Dist" in (source / "PKG-INFO").read_text()
    fake_tensorflow(target, "2.18.0", "tensorflow-cpu")
    assert wheel_of(python_of(target), tmp_path, source) == ("tf2.18", ["tensorflow-cpu==2.18.*"])


def test_an_installer_that_hides_the_target_is_asked_to_name_it(target, tmp_path):
    venv.create(tmp_path / ".tmpA1b2C3", symlinks=True)  # As uv does.
    python = tmp_path / ".tmpA1b2C3/bin/python"
    fake_tensorflow(target, "2.17.1")
    assert "PYTHON_BIN_PATH=" in call_backend(python, "get_requires_for_build_wheel()").stderr
    assert wheel_of(python, tmp_path, PYTHON_BIN_PATH=str(python_of(target)))[0] == "tf2.17"
