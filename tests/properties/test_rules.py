"""The rules of optimize_for_inference on random graphs of their idioms, alone and within loops, branches and calls.

A longer run: PROPERTY_EXAMPLES=20000 tools/test tests/properties/test_rules.py
"""

import dataclasses
import os

import tensorflow as tf

from properties import checks, idioms, structures
from properties.seeds import batches

TARGETS = ["optimize_for_inference", "optimize_for_inference(target=tensorflow)"]


def runs_on(example, feeds):
    try:
        checks.Checker(dataclasses.replace(example, feeds=[feeds]))
    except tf.errors.OpError:
        return False
    return True


def checker_for(seed):
    example = (structures if seed // 2 % 2 else idioms).example(seed)
    # oneDNN's convolutions give the wrong shape for an empty batch, so the original has no right result.
    convolves = any(node.op in ("Conv2D", "DepthwiseConv2dNative") for node in example.graph.node)
    if convolves and os.environ["TF_ENABLE_ONEDNN_OPTS"] == "1":
        example.feeds = [feeds for feeds in example.feeds if feeds["x"].size]
    try:
        return checks.Checker(example)
    except tf.errors.OpError:  # Some kernels refuse an empty batch.
        return checks.Checker(dataclasses.replace(example, feeds=[f for f in example.feeds if runs_on(example, f)]))


@batches(400, 1)
def test_rules_keep_results_and_reach_a_fixed_point(seeds):
    found = []
    for seed in seeds:
        checker, transform = checker_for(seed), TARGETS[seed % 2]
        assert checker.example.feeds, f"seed {seed} does not run"
        if error := checker.failure([transform], optimizers=True):
            found.append(f"seed {seed}, {transform}: {error}")
    assert not found, "\n".join(found)
