"""The manual's commands run as they are written, and its links and generated page are current."""

import os
import re
import subprocess
import sys
import zlib
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf

from support import graphs
from support.commands import command, python
from support.pages import code_blocks
from tools import draw_speeds

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def ops(path):
    return {node.op for node in graphs.read(path).node}


def accuracy(path):
    data = np.load(ROOT / "examples/digits_test.npz")
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        tf.import_graph_def(graphs.read(path), name="")
        return (session.run("probabilities:0", {"image:0": data["image"]}).argmax(1) == data["label"]).mean()


def test_the_recipes_do_what_they_say(tmp_path):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    script = "\n".join(code_blocks("recipes.md", "sh"))
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(["bash", "-ec", script], cwd=tmp_path, env=os.environ | {"PATH": path}, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()

    out, model = tmp_path / "out", ROOT / "examples/digits.pb"
    for name in ("optimized", "deployed"):
        assert not ops(out / f"{name}.pb") & {"FusedBatchNormV3", "Mul", "Rsqrt", "CheckNumerics", "Identity"}
        assert accuracy(out / f"{name}.pb") == accuracy(model) > 0.98
    assert (out / "small.pb").stat().st_size < 0.3 * model.stat().st_size
    assert len(zlib.compress((out / "rounded.pb").read_bytes())) < 0.5 * len(zlib.compress(model.read_bytes()))
    assert {"QuantizedConv2D", "QuantizedMatMul", "RequantizationRange"} <= ops(out / "eight_bit.pb")
    for name in ("calibrated", "from_log"):
        assert not ops(out / f"{name}.pb") & {"Conv2D", "MatMul", "RequantizationRange", "Print"}
    assert (out / "digits.tflite").stat().st_size < 0.35 * model.stat().st_size
    for name in ("small", "careful", "rounded", "eight_bit", "calibrated", "from_log"):
        assert accuracy(out / f"{name}.pb") > accuracy(model) - 0.01
    served = tf.saved_model.load(str(out / "served")).signatures["serving_default"]
    assert served(image=tf.zeros([3, 8, 8, 1]))["probabilities"].shape == (3, 10)


def test_the_python_example_runs(tmp_path, monkeypatch):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    monkeypatch.chdir(tmp_path)
    (example,) = code_blocks("commands.md", "python")
    assert "passed\n[None, 8, 8, 1]" in python(example).stdout


def test_the_reference_page_is_what_the_declarations_give():
    assert (ROOT / "docs/transforms.md").read_text() == command("transform_graph", help="all").stdout


def test_the_chart_is_what_the_table_gives():
    assert len(draw_speeds.speed_ups()) > 5
    assert (ROOT / "docs/speed.svg").read_text() == draw_speeds.chart()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / (target or page.name)
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings]
