"""The guide to editing runs as it is written, and does what it says."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import tensorflow as tf

from graph_transforms import transform_file
from models.saving import all_ops, assert_serves
from support import graphs
from support.commands import python
from support.pages import code_block, code_blocks

EXAMPLES = Path(__file__).parents[2] / "examples"


def test_the_guide_does_what_it_says(tmp_path, monkeypatch):
    (tmp_path / "examples").symlink_to(EXAMPLES)
    monkeypatch.chdir(tmp_path)
    *session, softmax, relu6 = code_blocks("editing.md", "python")
    Path("example.py").write_text("\n".join(session))
    assert "conv1/Conv2D (3, 3, 1, " in python("import runpy; runpy.run_path('example.py')").stdout
    Path("my_rules.py").write_text(softmax + relu6)
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    script = "\n".join(code_blocks("editing.md", "sh"))
    done = subprocess.run(["bash", "-ec", script], env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "conv2/Relu" in done.stdout

    pixels = np.random.RandomState(0).randint(256, size=(2, 8, 8, 1), dtype=np.uint8)
    image = pixels / np.float32(255)
    original = graphs.read(EXAMPLES / "digits.pb")
    probabilities, embedding = graphs.evaluate(original, ["probabilities", "dense/Relu"], {"image:0": image})
    assert_serves("out/tapped", {"image": image}, {"probabilities": probabilities, "embedding": embedding})
    assert_serves("out/whole", {"pixels": pixels}, {"probabilities": probabilities})
    plain = graphs.read(Path("out/plain.pb"))
    assert "Softmax" not in all_ops(plain)
    graphs.assert_close([probabilities], graphs.evaluate(plain, ["probabilities"], {"image:0": image}))


def test_the_relu6_rule_fuses(net):
    (net.folder / "rules.py").write_text("".join(code_blocks("editing.md", "python")[-2:]))
    tf.minimum(tf.nn.relu(net.input(8) * 10), 6.0, name="y")
    options = {"plugin": net.folder / "rules.py", "transforms": "fuse_relu6", "verify": True}
    assert transform_file(net.save(), net.folder / "out.pb", **options).steps[0].rules == {"fuse_relu6": 1}
    assert graphs.node(graphs.read(net.folder / "out.pb"), "y").op == "Relu6"


def test_the_reference_s_transform_zeroes_weights(net):
    (net.folder / "rules.py").write_text(code_block("editing-reference.md", "python"))
    net.conv(net.image(), tf.constant([[[[1.0, 0.001], [-0.002, -2.0]]]], name="w"))
    out = net.folder / "out.pb"
    transform_file(net.save(), out, plugin=net.folder / "rules.py", transforms="zero_small_weights(below=0.01)")
    np.testing.assert_array_equal(graphs.evaluate(graphs.read(out), ["w"], {})[0], [[[[1, 0], [0, -2]]]])
