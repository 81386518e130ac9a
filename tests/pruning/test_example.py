"""Runs the example of docs/pruning.md."""

import re
import shlex
from pathlib import Path

import numpy as np
import tensorflow as tf

from support import graphs
from support.commands import command

PAGE = Path(__file__).parents[2] / "docs/pruning.md"


def code_block(language):
    (code,) = re.findall(rf"```{language}\n(.*?)```", PAGE.read_text(), re.DOTALL)
    return code


def test_both_commands_print_the_table_and_give_the_masked_layer(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(code_block("python"), example := {})
    for line in code_block("sh").replace("\\\n", "").splitlines():
        done = command(*shlex.split(line))
        assert done.returncode == 0, done.stderr
        assert code_block("text") in done.stderr

    x = np.eye(64, dtype=np.float32)
    expected = tf.nn.softmax(example["values"] * example["keep"])
    stripped, small = tmp_path / "stripped.pb", tmp_path / "small.pb"
    for path, tolerance in [(stripped, 1e-6), (small, graphs.EIGHT_BIT)]:
        graphs.assert_close([expected], graphs.evaluate(graphs.read(path), ["softmax"], {"input:0": x}), tolerance)
    assert small.stat().st_size < stripped.stat().st_size / 2
