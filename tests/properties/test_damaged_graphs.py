"""A wrong but parseable graph gets a result or a clean error from everything, never a crash or a hang.

A longer run: PROPERTY_EXAMPLES=5000 tools/test tests/properties/test_damaged_graphs.py
"""

import json
import random
import subprocess
import sys
from pathlib import Path

from properties import checks, generator
from properties.damage import damage
from properties.seeds import batches
from support.commands import command

TRANSFORMS = [
    *dict.fromkeys(checks.EXACT),
    *checks.ROUNDS_WEIGHTS,
    checks.EIGHT_BIT,
    "backport_tensor_array_v3",
    "fake_quantize",
    "freeze_inputs(name=placeholder_0, value=1)",
    'quantize_nodes freeze_requantization_ranges(min_max_log_file="{log}")',
    "rename_attribute(old_attribute_name=T, new_attribute_name=U)",
    "rename_node(old_node_name=placeholder_0, new_node_name=x)",
    "rename_op(old_op_name=Mul, new_op_name=MatMul) fold_constants",
    "sparsify_gather",
]


def request(folder, seed):
    example = generator.example(seed)
    valid, damaged, log = folder / f"{seed}_valid.pb", folder / f"{seed}.pb", folder / "ranges.log"
    valid.write_bytes(example.graph.SerializeToString(deterministic=True))
    damage(random.Random(f"damage {seed}"), example.graph)
    damaged.write_bytes(example.graph.SerializeToString(deterministic=True))
    log.write_text(";conv/eightbit/requant_range__print__;__requant_min_max:[-1][1]\n")
    return {
        "path": str(damaged),
        "valid_path": str(valid),
        "inputs": ",".join(example.inputs),
        "outputs": ",".join(example.outputs),
        "transforms": [each.format(log=log) for each in TRANSFORMS],
    }


def crashes(requests):
    """Describes each request that kills the child, which starts again with the next."""
    while requests:
        lines = "\n".join(map(json.dumps, requests))
        program = [sys.executable, Path(__file__).with_name("survivor.py")]
        child = subprocess.run(program, input=lines, capture_output=True, text=True, errors="replace")
        if child.returncode == 0:
            return
        index, _, last_words = child.stderr.rpartition("\nstarting ")[2].partition(" ")
        died, *requests = requests[int(index) :]
        lists = f"--inputs={died['inputs']} --outputs={died['outputs']}"
        yield f"{died['path']} {lists}: exit code {child.returncode} in {last_words[:1000]}"


@batches(50)
def test_damaged_graphs_never_crash(tmp_path, seeds):
    found = list(crashes([request(tmp_path, seed) for seed in seeds]))
    assert not found, "\n".join(found)


def test_every_transform_meets_damaged_graphs():
    names = {line[3:] for line in command("transform_graph", "--help=all").stdout.splitlines() if line[:3] == "## "}
    assert names
    assert names <= {word.partition("(")[0] for each in TRANSFORMS for word in each.split()}
