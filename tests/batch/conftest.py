import contextlib
import json
import os
import subprocess
import sys
import time
from pathlib import Path

import pytest

from graph_transforms import transform_file
from support.commands import command

GRAPH = """
node {{ name: "x" op: "Placeholder" attr {{ key: "dtype" value {{ type: DT_FLOAT }} }}
       attr {{ key: "shape" value {{ shape {{ dim {{ size: 2 }} }} }} }} }}
node {{ name: "w" op: "Const" attr {{ key: "dtype" value {{ type: DT_FLOAT }} }}
       attr {{ key: "value" value {{ tensor {{ dtype: DT_FLOAT tensor_shape {{}} float_val: {weight} }} }} }} }}
node {{ name: "read" op: "Identity" input: "w" attr {{ key: "T" value {{ type: DT_FLOAT }} }} }}
node {{ name: "{output}" op: "{op}" input: "x" input: "read" attr {{ key: "T" value {{ type: DT_FLOAT }} }} }}
"""


class Batch:
    """A folder of small models, and the means to export them and to interfere."""

    def __init__(self, folder, trap):
        self.folder, self.out, self._trap = folder, folder / "out", trap
        self.started = []

    def model(self, name, weight=2, output="y", op="Mul"):
        path = self.folder / f"{name}.pbtxt"
        path.parent.mkdir(exist_ok=True)
        path.write_text(GRAPH.format(weight=weight, output=output, op=op))
        return path

    def manifest(self, *names, **traps):
        """Models of one size, which so start in this order. One given as `name="hold"` or "crash" springs that trap."""
        text = ""
        for index, name in enumerate(names):
            text += f'[[models]]\npath = "{self.model(name, weight=index % 8 + 2).name}"\n'
            if name in traps:
                (self.folder / f"{name}.so").write_bytes(self._trap.read_bytes())
                (self.folder / f"{name}.so.{traps[name]}").touch()
                text += f'load_library = "{name}.so"\n'
        (self.folder / "models.toml").write_text(text)
        return self.folder / "models.toml"

    def visitors(self, name):
        """The processes that have begun to export the trapped model."""
        log = self.folder / f"{name}.so.visitors"
        return [int(pid) for pid in log.read_text().split()] if log.exists() else []

    def held(self, name, visit=1):
        """Waits for a worker to be in the middle of the model, inside the native call."""
        self.wait_for(lambda: len(self.visitors(name)) >= visit)
        return self.visitors(name)[visit - 1]

    def release(self, name):
        (self.folder / f"{name}.so.hold").unlink()

    def run(self, *arguments, **flags):
        done = command("export_graphs", *arguments, **{"out_dir": self.out} | flags)
        assert "Traceback" not in done.stderr
        return done

    def launch(self, program, *arguments, **options):
        program = [Path(sys.executable).with_name(program), *arguments]
        self.started.append(subprocess.Popen(program, start_new_session=True, text=True, **options))
        return self.started[-1]

    def start(self, manifest, *flags):
        flags = (f"--manifest={manifest}", f"--out_dir={self.out}", *flags)
        return self.launch("export_graphs", *flags, stderr=subprocess.PIPE)

    def report(self):
        return {model["name"]: model for model in json.loads((self.out / "report.json").read_text())["models"]}

    def statuses(self):
        return {name: model["status"] for name, model in self.report().items()}

    def assert_exported(self, *names, reports=("report.json", "report.html")):
        """These are there, byte for byte as a single run gives them, and nothing else has been left behind."""
        for name in names:
            transform_file(self.folder / f"{name}.pbtxt", self.folder / "single.pb")
            assert (self.out / f"{name}.pb").read_bytes() == (self.folder / "single.pb").read_bytes()
        assert set(os.listdir(self.out)) == {".export_graphs", *reports, *(f"{name}.pb" for name in names)}
        assert set(os.listdir(self.out / ".export_graphs")) == {"lock", "records"}

    def wait_until_gone(self, pid):
        def gone():
            with contextlib.suppress(FileNotFoundError, ProcessLookupError):
                return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].startswith("Z")
            return True

        self.wait_for(gone)

    @staticmethod
    def wait_for(condition):
        give_up = time.monotonic() + 120  # Only so that a broken test ends.
        while not condition():
            assert time.monotonic() < give_up
            time.sleep(0.01)


@pytest.fixture(scope="session")
def trap(tmp_path_factory):
    library = tmp_path_factory.mktemp("trap") / "trap.so"
    subprocess.run(["g++", "-shared", "-fPIC", Path(__file__).with_name("trap.cc"), "-o", library], check=True)
    return library


@pytest.fixture
def batch(tmp_path, trap):
    batch = Batch(tmp_path, trap)
    yield batch
    for process in batch.started:
        process.kill()
        process.communicate()
