"""Where the values of a graph come from and go to: what tells weights from activations, and the model from its loss."""

from collections.abc import Callable, Iterable
from functools import cached_property
from graphlib import TopologicalSorter

import tensorflow as tf

ADDS = ("Add", "AddV2")
LAYERS = ("Conv2D", "DepthwiseConv2dNative", "MatMul")
SWITCHES = ("Switch", "RefSwitch")

_SHAPE_OPS = ("Shape", "ShapeN", "Size", "Rank")
_SUMMARIES = ("HistogramSummary", "ImageSummary", "TensorSummaryV2", "WriteHistogramSummary")
_INPUT_PREFIXES = ("Placeholder", "IteratorGetNext", "MultiDeviceIteratorGetNext", "QueueDequeue", "Unstage")
_SUMS_AND_PRODUCTS = (*ADDS, "AddN", "L2Loss", "Mean", "Mul", "Neg", "RealDiv", "Sum")
# Whatever flows into one of these belongs to the model.
_MODEL_OPS = (
    *LAYERS,
    "ArgMax",
    "Identity",
    "LogSoftmax",
    "Sigmoid",
    "Softmax",
    "SoftmaxCrossEntropyWithLogits",
    "SparseSoftmaxCrossEntropyWithLogits",
    "Tanh",
)


def readers(tensor: tf.Tensor) -> list[tf.Operation]:
    """Returns the ops that compute with `tensor`, once each: not those that take its shape or log it."""
    return [op for op in dict.fromkeys(tensor.consumers()) if op.type not in _SHAPE_OPS + _SUMMARIES]


def source(tensor: tf.Tensor, through: tuple[str, ...] = ("Identity",)) -> tf.Tensor:
    """Returns the tensor from which `tensor` is made by ops of the types in `through`."""
    while tensor.op.type in through:
        tensor = tensor.op.inputs[0]
    return tensor


def size(tensor: tf.Tensor, axis: int) -> int | None:
    """Returns the static size of one axis, as a plain number even under disable_v2_behavior."""
    value: int | None = tf.compat.dimension_value(tensor.shape[axis])
    return value


def reachable(starts: Iterable[tf.Tensor], neighbours: Callable[[tf.Tensor], Iterable[tf.Tensor]]) -> set[tf.Tensor]:
    """Returns `starts`, their neighbours, the neighbours of those, and so on."""
    found, pending = set(), list(starts)
    while pending:
        if (tensor := pending.pop()) not in found:
            found.add(tensor)
            pending += neighbours(tensor)
    return found


class Dataflow:
    """What is known of the ops that a graph has now. Ops added later are in none of these sets."""

    def __init__(self, graph: tf.Graph) -> None:
        self.graph = graph
        self.ops: list[tf.Operation] = graph.get_operations()
        self.sorted_ops = list(TopologicalSorter({op: _predecessors(op) for op in self.ops}).static_order())
        self.in_control_flow = _in_control_flow(self.sorted_ops)

        # A scalar that is fed is a setting, such as a rate of dropout.
        inputs = [t for op in self.ops if op.type.startswith(_INPUT_PREFIXES) for t in op.outputs if not _is_scalar(t)]
        self.from_inputs = _downstream(inputs)

        in_model = _upstream(t for op in self.ops if op.type in _MODEL_OPS for t in _model_inputs(op))
        layer_inputs = _upstream(t for op in self.ops if op.type in LAYERS for t in op.inputs)
        from_labels = _downstream(t for t in inputs if t not in layer_inputs)
        self.in_loss = (from_labels | _penalties(self.sorted_ops, from_labels)) - in_model

    def called_op_types(self, op: tf.Operation) -> set[str]:
        """Returns the types of the ops in the functions that `op` calls, such as its branches, at any depth."""
        nodes, seen = [op.node_def], set()
        for node in nodes:
            for value in node.attr.values():
                for function in (value.func, *value.list.func):
                    if function.name and function.name not in seen:
                        seen.add(function.name)
                        nodes += self._function_bodies.get(function.name, [])
        return {node.op for node in nodes[1:]}

    @cached_property
    def _function_bodies(self) -> dict[str, list[tf.compat.v1.NodeDef]]:
        return {each.signature.name: list(each.node_def) for each in self.graph.as_graph_def().library.function}

    def is_weights(self, tensor: tf.Tensor) -> bool:
        """Whether `tensor` is a variable of one or two parts, or a product that no input affects, as in masking."""
        op = source(tensor).op
        if op.type == "ConcatV2":
            parts = op.inputs[:-1]
            return len(parts) == 2 and all(map(self.is_weights, parts))
        return op.type in ("Variable", "VariableV2", "ReadVariableOp", "Mul") and tensor not in self.from_inputs


def _is_scalar(tensor: tf.Tensor) -> bool:
    return bool(tensor.shape.rank == 0)


def _model_inputs(op: tf.Operation) -> list[tf.Tensor]:
    """The inputs of one of _MODEL_OPS that the model computes: neither labels nor a loss that is being named."""
    tensors = op.inputs if op.type in LAYERS else op.inputs[:1]
    return [tensor for tensor in tensors if not _is_scalar(tensor)]


def _downstream(tensors: Iterable[tf.Tensor]) -> set[tf.Tensor]:
    return reachable(tensors, lambda tensor: (output for op in readers(tensor) for output in op.outputs))


def _upstream(tensors: Iterable[tf.Tensor]) -> set[tf.Tensor]:
    return reachable(tensors, lambda tensor: () if tensor.op.type in _SHAPE_OPS else tensor.op.inputs)


def _penalties(sorted_ops: list[tf.Operation], from_labels: set[tf.Tensor]) -> set[tf.Tensor]:
    """Returns the tensors that are only scaled and summed into scalars, without being compared with labels."""
    found: set[tf.Tensor] = set()
    for op in reversed(sorted_ops):
        if op.type in _SUMS_AND_PRODUCTS and (tensor := op.outputs[0]) not in from_labels:
            results = [result for reader in readers(tensor) for result in reader.outputs]
            if _is_scalar(tensor) or (results and found.issuperset(results)):
                found.add(tensor)
    return found


def _predecessors(op: tf.Operation) -> list[tf.Operation]:
    ops = [tensor.op for tensor in op.inputs] + op.control_inputs
    return [each for each in ops if not each.type.endswith("NextIteration")]  # The edge that closes a loop.


def _in_control_flow(sorted_ops: list[tf.Operation]) -> set[tf.Operation]:
    """Returns the ops inside TensorFlow 1's loops and branches."""
    depths: dict[tf.Operation, int] = {}
    for op in sorted_ops:
        depth = max((depths[each] for each in _predecessors(op)), default=0)
        kind = op.type.removeprefix("Ref")
        if kind == "Enter" or (kind == "Switch" and op.inputs[1].op.type != "LoopCond"):
            depth += 1
        elif kind == "Exit" or (kind == "Merge" and not op.inputs[-1].op.type.endswith("NextIteration")):
            depth -= 1
        depths[op] = depth
    return {op for op, depth in depths.items() if depth > 0}
