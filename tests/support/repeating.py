"""A transform leaves nothing for itself to do."""

import re

import graph_transforms
from support.graphs import v1

# These add something on each run, use up what their parameters name, or go by the order or the values that they change.
NOT_REPEATABLE = (
    "insert_logging",
    "rename_",
    "freeze_",
    "obfuscate_names",
    "sort_by_execution_order",
    "round_weights",
    "quantize_nodes",
    "fake_quantize",
)


def assert_second_run_changes_nothing(data, inputs, outputs, transforms):
    """Applies the last of the transforms to their result."""
    last = re.findall(r'\w+(?:\((?:"[^"]*"|[^)])*\))?', transforms)[-1:]
    if not last or last[0].startswith(NOT_REPEATABLE) or "ignore_errors" in last[0]:
        return
    again = graph_transforms.TransformGraphWithStringInputs(data, ",".join(inputs), ",".join(outputs), last[0])
    first, second = map(v1.GraphDef.FromString, (data, again))
    changed = [node.name for node in second.node if node not in first.node] if first != second else []
    same = first == second
    assert same, f"a second run of {last[0]} changed the graph, at {changed[:5]}"
