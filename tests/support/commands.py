"""Running the installed commands, and fresh interpreters, as a user's shell would."""

import os
import subprocess
import sys
from pathlib import Path


def _run(program, environment=(), **options):
    # The test process quietens TensorFlow through TF_ variables; a user has none.
    plain = {name: value for name, value in os.environ.items() if not name.startswith("TF_")}
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, "timeout": 300} | options
    return subprocess.run(list(map(str, program)), env=plain | dict(environment), check=False, **options)


def command(name, *arguments, environment=(), options=(), **flags):
    """Runs a command with `arguments` and a `--name=value` for each flag; `options` go to subprocess.run."""
    program = [Path(sys.executable).with_name(name), *arguments, *(f"--{k}={v}" for k, v in flags.items())]
    return _run(program, environment, **dict(options))


def python(code, *arguments):
    """Runs `code` in a new interpreter, which must succeed."""
    done = _run([sys.executable, "-c", code, *arguments])
    assert done.returncode == 0, done.stderr
    return done


def failure(done):
    """The message of a command that failed as documented: exit status 255, no traceback, nothing on stdout."""
    assert done.returncode == 255, done.stderr
    assert done.stderr.strip()
    assert "Traceback" not in done.stderr
    assert not done.stdout
    return done.stderr
