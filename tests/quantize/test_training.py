"""Runs the example of docs/quantize-utilities.md: fake quantization is built in, trained, and made real."""

import shlex
from collections import Counter

import numpy as np
import pytest
import tensorflow as tf

from support.commands import command
from support.graphs import evaluate, node, read
from support.pages import code_block

PAGE = "quantize-utilities.md"


def test_learned_ranges_end_up_in_an_eight_bit_graph(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    example = {}
    exec(code_block(PAGE, "python"), example)
    checkpoint = tf.train.load_checkpoint("training/model")
    assert checkpoint.get_tensor("fake_quantization_step") == 200
    learned = [checkpoint.get_tensor(f"{layer}/quant/max") for layer in ("fc1", "fc2")]
    assert 6.0 not in learned

    done = command(*shlex.split(code_block(PAGE, "sh").replace("\\\n", " ")))
    assert done.returncode == 0, done.stderr

    graph_def = read(tmp_path / "eight_bit.pb")
    ops = Counter(each.op for each in graph_def.node)
    assert (ops["QuantizedMatMul"], ops["MatMul"], ops["FakeQuantWithMinMaxVars"]) == (3, 0, 0)
    limits = [node(graph_def, each.input[4].partition(":")[0]) for each in graph_def.node if each.op == "Requantize"]
    fixed = {tf.make_ndarray(limit.attr["value"].tensor).item() for limit in limits if limit.op == "Const"}
    assert sorted(fixed) == pytest.approx(sorted(learned))
    (logits,) = evaluate(graph_def, ["logits"], {"image:0": example["images"]})
    assert np.mean(logits.argmax(axis=1) == example["labels"]) > 0.95
