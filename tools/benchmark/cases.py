"""The rows of the matrix: both recipes, and each of the original's 29 transforms with typical parameters."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import tensorflow as tf

from tools.benchmark import checks, pipelines
from tools.benchmark.isolation import in_child

# Takes a workload's graph and a scratch folder; gives the graph and the transforms string to time.
Prepare = Callable[[bytes, Path], tuple[bytes, str]]


@dataclass(frozen=True)
class Case:
    name: str
    prepare: Prepare
    tolerance: float | None = checks.ROUNDING  # None when the result is not meant to compute the same.


def recipe(name: str, transforms: str, tolerance: float | None = checks.ROUNDING) -> Case:
    return Case(name, lambda graph, _: (graph, transforms), tolerance)


def alone(transform: str, tolerance: float | None = checks.ROUNDING) -> Case:
    return recipe(transform.partition("(")[0], transform, tolerance)


def rename_a_node(graph: bytes, _: Path) -> tuple[bytes, str]:
    name = in_child(lambda: next(node.name for node in tf.compat.v1.GraphDef.FromString(graph).node if node.input))
    return graph, f'rename_node(old_node_name="{name}", new_node_name=renamed)'


def freeze_ranges(graph: bytes, scratch: Path) -> tuple[bytes, str]:
    """Both sides get our eight-bit graph, and a made-up log with ten records for each of its ranges."""
    quantized, log = scratch / "quantized.pb", scratch / "ranges.log"

    def write() -> None:
        quantized.write_bytes(pipelines.ours(graph, pipelines.EIGHT_BIT)())
        nodes = tf.compat.v1.GraphDef.FromString(quantized.read_bytes()).node
        names = [node.name for node in nodes if node.op == "RequantizationRange"]
        lines = (f";{name}__print__;__requant_min_max:[-{k}.25][{k}.5]\n" for k in range(10) for name in names)
        log.write_text("".join(lines))

    in_child(write)
    return quantized.read_bytes(), f'freeze_requantization_ranges(min_max_log_file="{log}")'


CASES = [
    recipe("deployment_recipe", pipelines.DEPLOYMENT),
    recipe("eight_bit_recipe", pipelines.EIGHT_BIT, checks.LOSSY),
    alone("add_default_attributes"),
    alone("backport_concatv2"),
    alone("backport_tensor_array_v3"),
    alone("flatten_atrous_conv"),
    alone("fold_batch_norms"),
    alone("fold_constants"),
    alone("fold_old_batch_norms"),
    Case("freeze_requantization_ranges", freeze_ranges, None),
    alone("fuse_pad_and_conv"),
    alone("fuse_resize_and_conv"),
    alone("fuse_resize_pad_and_conv"),
    alone("inline_partitionedcall"),
    alone("insert_logging(op=Conv2D, op=MatMul, show_name=true, summarize=2)"),
    alone("merge_duplicate_nodes"),
    alone("obfuscate_names"),
    alone("quantize_nodes", checks.LOSSY),
    alone("quantize_weights", checks.LOSSY),
    alone("remove_attribute(attribute_name=data_format)"),
    alone("remove_control_dependencies"),
    alone("remove_device"),
    alone("remove_nodes(op=Identity, op=CheckNumerics)"),
    alone("rename_attribute(old_attribute_name=data_format, new_attribute_name=_data_format)"),
    Case("rename_node", rename_a_node),
    alone("rename_op(old_op_name=Relu, new_op_name=Elu)", None),
    alone("round_weights", checks.LOSSY),
    alone('set_device(device="/device:CPU:0")'),
    alone("sort_by_execution_order"),
    alone("sparsify_gather"),
    alone("strip_unused_nodes"),
]
