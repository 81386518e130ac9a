"""Decides which batch norms are folded, and why the others are not."""

import tensorflow as tf

from graph_transforms.quantize.batch_norms import (
    BatchNorm,
    NormalizedLayer,
    broadcast_axis,
    channel_axis,
    layer_before,
    match_batch_norm,
)
from graph_transforms.quantize.dataflow import ADDS, Dataflow, reachable, readers, size
from graph_transforms.quantize.folding import COPY_SUFFIX, STATISTICS_SCOPE


class FoldPlan:
    """What becomes of the batch norms whose layers are in `scope`."""

    def __init__(self, flow: Dataflow, scope: str) -> None:
        self.to_fold: list[tuple[NormalizedLayer, BatchNorm]] = []
        self.declined: dict[str, str] = {}  # The reason, by the batch norm's name.
        self.replaced: set[tf.Operation] = set()  # Layers that, once folded, at most supply batch statistics.

        names = {op.name for op in flow.ops}
        for norm in filter(None, (match_batch_norm(op, flow) for op in flow.ops)):
            name, layer = norm.output.op.name, layer_before(norm.input, flow)
            if layer is None:
                if name.startswith(scope):
                    self.declined[name] = "this batch norm does not follow a layer"
                continue
            if layer.op.name + COPY_SUFFIX not in names:  # Otherwise an earlier call folded it.
                if not layer.op.name.startswith(scope):
                    continue
                if reason := _obstacle(layer, norm, flow):
                    self.declined[name] = f"this batch norm cannot be folded, as {reason}"
                    continue
                self.to_fold.append((layer, norm))
            if not _other_reader(layer, norm):
                self.replaced.add(layer.op)


def _obstacle(layer: NormalizedLayer, norm: BatchNorm, flow: Dataflow) -> str | None:
    """Returns why folding might change the results, or None if it will not."""
    if norm.is_switched:
        return "it chooses its mode while the graph runs"
    if not flow.in_control_flow.isdisjoint([layer.op, norm.output.op]):
        return "it is inside a loop or a branch"
    if layer.op.outputs[0].dtype != tf.float32:
        return "it is not float32"
    if layer.op.inputs[1] in flow.from_inputs:
        return f"the second input of '{layer.op.name}' is not its weights"
    if not _is_per_channel(layer, norm.input, norm.axis):
        return f"it does not work on the output channels of '{layer.op.name}'"
    for op in layer.between:
        if op.type in (*ADDS, "BiasAdd"):
            axis = channel_axis(op) if op.type == "BiasAdd" else broadcast_axis(layer.bias)
            if not _is_per_channel(layer, op.outputs[0], axis):
                return f"'{op.name}' does not add one value to each channel"
    if layer.bias is not None and (other := _other_reader(layer, norm)):
        return f"'{other.name}' also reads the output of '{layer.op.name}'"
    return None


def _other_reader(layer: NormalizedLayer, norm: BatchNorm) -> tf.Operation | None:
    """Returns an op that needs the layer's output without the batch norm, if there is one."""
    chain = [layer.op, *layer.between]
    own = {*chain, *norm.ops, *_moment_ops(norm)}
    others = (reader for op in chain for reader in readers(op.outputs[0]) if reader not in own)
    return next((reader for reader in others if STATISTICS_SCOPE not in reader.name), None)


def _is_per_channel(layer: NormalizedLayer, tensor: tf.Tensor, axis: int | None) -> bool:
    """Whether `axis` of `tensor`, which lies between the layer and its batch norm, holds the layer's channels."""
    output, layer_axis = layer.op.outputs[0], channel_axis(layer.op)
    if axis is None:
        return False
    if not any(op.type == "Reshape" for op in layer.between):
        return axis == layer_axis and size(output, axis) == size(tensor, axis)  # Broadcasting can add channels.
    # A reshape keeps the channels apart if their number, and the number of values after each, stay the same.
    before = size(output, layer_axis), output.shape[layer_axis:].num_elements()
    return None not in before and before == (size(tensor, axis), tensor.shape[axis:].num_elements())


def _moment_ops(norm: BatchNorm) -> set[tf.Operation]:
    """Returns the ops that compute the batch statistics of an unfused batch norm."""
    if norm.is_fused or not norm.is_training:
        return set()
    statistics = reachable([norm.mean, norm.variance], lambda tensor: () if tensor is norm.input else tensor.op.inputs)
    return {tensor.op for tensor in statistics}
