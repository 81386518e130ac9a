"""The programs in bazel-bin, which tools/test builds first."""

import subprocess
from pathlib import Path

import numpy as np
import tensorflow as tf

from support.commands import command

ROOT = Path(__file__).parents[2]
MODEL = ROOT / "examples/digits.pb"


def bazel_program(name, *arguments):
    """Runs with an empty environment, so with no Python to be found."""
    return subprocess.run([ROOT / "bazel-bin" / name, *arguments], env={}, capture_output=True, text=True, check=False)


def test_they_are_quiet_and_agree_with_the_installed_commands(tmp_path):
    ours, installed = tmp_path / "bazel.pb", tmp_path / "pip.pb"
    done = bazel_program("transform_graph", f"--in_graph={MODEL}", f"--out_graph={ours}", "--verify", "--quiet")
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
    command("transform_graph", in_graph=MODEL, out_graph=installed)
    assert ours.read_bytes() == installed.read_bytes()
    assert bazel_program("compare_graphs", ours, installed).stdout == "Graphs are equal.\n"
    assert bazel_program("compare_graphs", ours, MODEL).returncode == 1
    summary = bazel_program("summarize_graph", f"--in_graph={MODEL}").stdout
    assert summary == command("summarize_graph", in_graph=MODEL).stdout


def test_strip_pruning_vars_runs(tmp_path):
    flags = f"--checkpoint_dir={MODEL}", "--output_node_names=probabilities", f"--output_dir={tmp_path}"
    assert "nothing pruned" in bazel_program("strip_pruning_vars", *flags).stderr
    assert (tmp_path / "pruning_stripped.pb").exists()


def test_the_custom_transform_runs_beside_the_others(tmp_path):
    with tf.Graph().as_default() as graph:
        x = tf.compat.v1.placeholder(tf.float32, [8], "x") * np.linspace(-9, 20, 8, dtype=np.float32)
        tf.add(tf.minimum(tf.nn.relu(x), 6.0), tf.minimum(tf.nn.relu(x), 5.0, name="five"), name="y")
    model = tmp_path / "model.pb"
    model.write_bytes(graph.as_graph_def().SerializeToString())

    flags = f"--in_graph={model}", f"--out_graph={model}", "--transforms=fuse_relu6 fold_constants"
    done = bazel_program("examples/custom_transform/transform_graph", *flags, "--verify", "--explain")
    assert "Verification passed" in done.stderr
    assert "fuse_relu6 declined 'five': its limit is not 6" in done.stderr
    ops = [node.op for node in tf.compat.v1.GraphDef.FromString(model.read_bytes()).node]
    assert [ops.count(op) for op in ("Relu6", "Relu", "Minimum")] == [1, 1, 1]


def test_a_keras_file_is_referred_to_the_installed_command(tmp_path):
    (tmp_path / "model.h5").write_bytes(b"\x89HDF\r\n\x1a\n" + bytes(64))
    done = bazel_program("summarize_graph", f"--in_graph={tmp_path}/model.h5")
    assert done.returncode == 255
    assert all(words in done.stderr for words in ("model.h5", "pip install"))
