"""The transform lists that are timed, and the two bindings that run them."""

from collections.abc import Callable

from tensorflow.python.util import _pywrap_transform_graph

import graph_transforms

FOLDING = "fold_constants(ignore_errors=true) fold_batch_norms fold_old_batch_norms"
DEPLOYMENT = f"strip_unused_nodes remove_nodes(op=Identity, op=CheckNumerics) {FOLDING}"
EIGHT_BIT = (
    f"add_default_attributes {DEPLOYMENT} quantize_weights quantize_nodes strip_unused_nodes sort_by_execution_order"
)
OPTIMIZE = "optimize_for_inference"
ENDS = ("--inputs=x", "--outputs=y")
DEPLOYMENT_FLAGS = (*ENDS, f"--transforms={DEPLOYMENT}")


def ours(graph: bytes, transforms: str) -> Callable[[], bytes]:
    return lambda: graph_transforms.TransformGraphWithStringInputs(graph, b"x", b"y", transforms.encode())


def original(graph: bytes, transforms: str) -> Callable[[], bytes]:
    return lambda: bytes(_pywrap_transform_graph.TransformGraphWithStringInputs(graph, b"x", b"y", transforms.encode()))
