"""Runs the example of docs/pruning.md."""

import shlex

import numpy as np
import tensorflow as tf

from support import graphs
from support.commands import command
from support.pages import code_block

PAGE = "pruning.md"


def test_both_commands_print_the_table_and_give_the_masked_layer(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(code_block(PAGE, "python"), example := {})
    for line in code_block(PAGE, "sh").replace("\\\n", "").splitlines():
        done = command(*shlex.split(line))
        assert done.returncode == 0, done.stderr
        assert code_block(PAGE, "text") in done.stderr

    x = np.eye(64, dtype=np.float32)
    expected = tf.nn.softmax(example["values"] * example["keep"])
    stripped, small = tmp_path / "stripped.pb", tmp_path / "small.pb"
    for path, tolerance in [(stripped, 1e-6), (small, graphs.EIGHT_BIT)]:
        graphs.assert_close([expected], graphs.evaluate(graphs.read(path), ["softmax"], {"input:0": x}), tolerance)
    assert small.stat().st_size < stripped.stat().st_size / 2
