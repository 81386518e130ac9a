"""On a model that is mostly weights, the deployment recipe needs less than twice the model's size, kernels aside."""

import sys
from pathlib import Path

from support import commands
from tools.benchmark import meter, pipelines
from tools.benchmark.models import synthetic


def peak(folder, graph):
    (folder / "in.pb").write_bytes(graph)
    program = Path(sys.executable).with_name("transform_graph")
    files = f"--in_graph={folder / 'in.pb'}", f"--out_graph={folder / 'out.pb'}"
    done = commands.command("python", meter.__file__, program, *files, *pipelines.DEPLOYMENT_FLAGS)
    assert done.returncode == 0, done.stderr
    return int(done.stdout.split()[1])


def test_peak_memory_is_under_twice_the_size(tmp_path):
    graph = synthetic.heavy(50e6, blocks=30)
    assert peak(tmp_path, graph) - peak(tmp_path, synthetic.deep(50)) < 2 * len(graph)
