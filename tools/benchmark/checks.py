"""Judges the models that were produced, off the clock."""

import filecmp
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import tensorflow as tf

from tools.benchmark import inference
from tools.benchmark.isolation import ChildFailedError, in_child

ROUNDING = 1e-4
LOSSY = 0.5  # The original's eight-bit InceptionV3 is off by 0.3: random networks bear rounding badly.
ERROR_NOTE = "An error is the norm of the difference from the untouched model's output, over that output's norm."


@dataclass(frozen=True)
class Verdict:
    passed: bool
    text: str


def by_running(model: Path, expected: inference.Array, tolerance: float = ROUNDING) -> Verdict:
    try:
        actual = in_child(lambda: inference.evaluate(model))
    except ChildFailedError as failure:
        return Verdict(False, f"does not run: {str(failure)[:160]}")
    if actual.shape != expected.shape:
        return Verdict(False, f"wrong shape {actual.shape}")
    error = float(np.linalg.norm(actual - expected) / np.linalg.norm(expected))
    return Verdict(True, f"{error:.0e}") if error <= tolerance else Verdict(False, f"{error:.1e} (wrong)")


def whole_node(node: tf.compat.v1.NodeDef) -> object:
    return node


def wiring(node: tf.compat.v1.NodeDef) -> object:
    return node.op, [source.removesuffix(":0") for source in node.input]


def same_nodes(
    first: Path, second: Path, view: Callable[[tf.compat.v1.NodeDef], object] = whole_node, in_order: bool = False
) -> bool:
    """Whether two GraphDef files hold the same nodes."""

    def nodes(path: Path) -> object:
        by_name = {node.name: view(node) for node in inference.read_graph(path).node}
        return list(by_name.items()) if in_order else by_name

    filecmp.clear_cache()
    return filecmp.cmp(first, second, shallow=False) or in_child(lambda: nodes(first) == nodes(second))
