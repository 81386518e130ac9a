"""The helpers of tf.contrib.quantize's `common` module, under their original names, for TensorFlow 2."""

import re
from collections.abc import Iterable

import tensorflow as tf

__all__ = [
    "SKIPPED_PREFIXES",
    "BatchNormGroups",
    "CreateOrGetQuantizationStep",
    "DropStringPrefix",
    "GetEndpointActivationOp",
    "RerouteTensor",
]

# Names that start with one of these belong to training or logging, not to the model.
SKIPPED_PREFIXES = ("gradients/", "RMSProp/", "Adagrad/", "Const_", "HistogramSummary", "ScalarSummary")

_ACTIVATION_NAMES = ("Relu6", "Relu", "Identity")
_FUSED_BATCH_NORMS = ("FusedBatchNorm", "FusedBatchNormV2", "FusedBatchNormV3")
_BACK_EDGE_OPS = ("NextIteration", "RefNextIteration")
_STEP = "fake_quantization_step"


def BatchNormGroups(graph: tf.Graph, fused: bool = False) -> list[str]:
    """Returns the scope of each layer that has a batch norm, such as "conv1/", once each and in graph order.

    Layers are found by name: the scope is what precedes "BatchNorm/batchnorm". With `fused`, the scopes of fused
    batch norm ops are returned too. Scopes that start with one of SKIPPED_PREFIXES are left out.
    """
    _require_graph(graph)
    scopes = (_batch_norm_scope(op, fused) for op in graph.get_operations())
    return [scope for scope in dict.fromkeys(scopes) if scope is not None and not scope.startswith(SKIPPED_PREFIXES)]


def GetEndpointActivationOp(graph: tf.Graph, prefix: str) -> tf.Operation | None:
    """Returns the first op that exists among `prefix` + "Relu6", "Relu" and "Identity", or None."""
    _require_graph(graph)
    for name in _ACTIVATION_NAMES:
        try:
            return graph.get_operation_by_name(prefix + name)
        except KeyError:
            continue
    return None


def CreateOrGetQuantizationStep() -> tf.Tensor:
    """Returns the default graph's one step counter: an int64 tensor that is 1, 2, 3... in the runs that evaluate it."""
    with tf.init_scope():  # Outside any loop, branch or control dependency that the caller is in.
        if tf.executing_eagerly():
            raise RuntimeError(
                "CreateOrGetQuantizationStep counts the runs of a session, so it needs `with tf.Graph().as_default():`."
                " In eager mode and tf.function, use your optimizer's `iterations` or a tf.Variable of your own."
            )
        graph = tf.compat.v1.get_default_graph()
        try:
            return graph.get_tensor_by_name(f"{_STEP}/Identity:0")
        except KeyError:
            pass
        with graph.name_scope(None):
            # Unlike get_variable, this ignores the name, reuse flag and getter of the variable scope.
            step = tf.compat.v1.Variable(
                0, dtype=tf.int64, name=_STEP, trainable=False, aggregation=tf.VariableAggregation.ONLY_FIRST_REPLICA
            )
        with graph.name_scope(f"{_STEP}/"):
            return tf.identity(step.assign_add(1))


def DropStringPrefix(s: str, prefix: str) -> str:
    """Returns `s` without one leading `prefix`, or unchanged if it has none."""
    return s.removeprefix(prefix)


def RerouteTensor(t0: tf.Tensor, t1: tf.Tensor, can_modify: Iterable[tf.Operation | tf.Tensor] | None = None) -> int:
    """Makes the ops that read `t1` read `t0` instead, and returns the number of edges moved.

    `can_modify` limits the change to the given ops; a tensor stands for the op that produces it. A change that would
    make a cycle or give an op the wrong dtype raises ValueError and leaves the graph as it was.
    """
    _require_editable(t0, "t0")
    _require_editable(t1, "t1")
    if t0.graph is not t1.graph:
        raise ValueError(f"'{t0.name}' and '{t1.name}' are in different graphs.")

    readers = dict.fromkeys(t1.consumers())  # An op is listed once for each of its edges.
    allowed = readers if can_modify is None else set(map(_as_operation, can_modify))
    edges = [(op, index) for op in readers if op in allowed for index, tensor in enumerate(op.inputs) if tensor is t1]

    upstream = _upstream_ops(t0.op, stop=t1.op)  # What t1 is computed from cannot also read it.
    for op, index in edges:
        if not (expected := op._input_types[index]).is_compatible_with(t0.dtype):
            raise ValueError(
                f"'{op.name}' cannot read '{t0.name}', of dtype {t0.dtype.name}, in place of '{t1.name}': it needs "
                f"{expected.name}. Cast the tensor, or leave the op out of can_modify."
            )
        if op in upstream:
            raise ValueError(
                f"Making '{op.name}' read '{t0.name}' would create a cycle, as that tensor is computed from it. "
                f"Take t1.consumers() before building '{t0.name}', and pass them as can_modify."
            )
    for op, index in edges:
        op._update_input(index, t0)  # TensorFlow has no public way to move an edge.
    return len(edges)


def _batch_norm_scope(op: tf.Operation, fused: bool) -> str | None:
    if unfused := re.match(r"(.*)BatchNorm/batchnorm", op.name):
        return unfused[1]
    if fused and op.type in _FUSED_BATCH_NORMS:
        # The scope around the innermost "BatchNorm/", as for unfused layers; failing that, the op's own.
        layer = re.match(r"(.*/|)BatchNorm/", op.name) or re.match(r"(.*/)", op.name)
        return layer[1] if layer else ""
    return None


def _upstream_ops(op: tf.Operation, stop: tf.Operation) -> set[tf.Operation]:
    """Returns `op` and all that must run before it, as far as `stop`. A while loop's own cycle does not count."""
    found, pending = set(), [op]
    while pending:
        op = pending.pop()
        if op not in found and op is not stop and op.type not in _BACK_EDGE_OPS:
            found.add(op)
            pending += [tensor.op for tensor in op.inputs] + op.control_inputs
    return found


def _as_operation(item: object) -> tf.Operation:
    op = item.op if isinstance(item, tf.Tensor) else item
    if not isinstance(op, tf.Operation):
        raise TypeError(f"can_modify must hold ops or tensors, not {item!r}. Use graph.get_operation_by_name.")
    return op


def _require_graph(graph: object) -> None:
    if not isinstance(graph, tf.Graph):
        raise TypeError(
            f"Expected a tf.Graph, not a {type(graph).__name__}. Load a GraphDef into one with tf.import_graph_def;"
            " for a tf.function, pass get_concrete_function(...).graph."
        )


def _require_editable(tensor: object, argument: str) -> None:
    if not isinstance(tensor, tf.Tensor):
        raise TypeError(
            f"{argument} must be a tensor, not a {type(tensor).__name__}. "
            "For a variable, pass the tensor that its readers take as input (reader.inputs[i])."
        )
    if not tf.is_symbolic_tensor(tensor):
        raise RuntimeError(
            f"{argument} is an eager tensor, which has no edges to move. "
            "Build the model under `with tf.Graph().as_default():`, or reroute inside a tf.function."
        )
    graph = tensor.graph
    # A function's outputs are set when tracing ends, and TensorFlow runs a copy made at that moment.
    if isinstance(graph, tf.__internal__.FuncGraph) and (graph.outputs or graph.control_outputs):
        raise RuntimeError(
            f"'{tensor.name}' is in the function '{graph.name}', which is already traced and would ignore the change. "
            "Call RerouteTensor inside the function, while it is being traced."
        )
