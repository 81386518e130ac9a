"""Finds batch norms by their structure, with the layer before each and the ops that update its moving statistics."""

from dataclasses import dataclass

import tensorflow as tf

from graph_transforms.quantize.dataflow import ADDS, LAYERS, SWITCHES, Dataflow, reachable, readers, size, source

FUSED = ("FusedBatchNorm", "FusedBatchNormV2", "FusedBatchNormV3")
OVERWRITES = ("Assign", "AssignVariableOp")

_UPDATES = (*OVERWRITES, "AssignAdd", "AssignAddVariableOp", "AssignSub", "AssignSubVariableOp")
_RESHAPES = ("Identity", "Reshape", "Squeeze")
_AVERAGING = (*_RESHAPES, *ADDS, "Cast", "Mul", "RealDiv", "Sub")
_CHOICES = ("If", "Merge", "Select", "SelectV2", "StatelessIf")


@dataclass
class BatchNorm:
    """output = (input - mean) / sqrt(variance + epsilon) * gamma + beta."""

    ops: list[tf.Operation]  # All that compute the formula.
    input: tf.Tensor
    output: tf.Tensor
    axis: int | None  # Of the channels, counted from the end. None if the formula is not the same within a channel.
    mean: tf.Tensor  # In training, a fused op's mean and variance serve only to update the moving ones.
    variance: tf.Tensor
    epsilon: tf.Tensor | float
    gamma: tf.Tensor | None
    beta: tf.Tensor | None
    is_training: bool

    @property
    def is_fused(self) -> bool:
        return self.output.op.type in FUSED

    @property
    def is_switched(self) -> bool:
        """Whether the graph chooses between batch and moving statistics as it runs."""
        return source(self.input).op.type in SWITCHES or source(self.mean, _RESHAPES).op.type in _CHOICES

    def updates(self, statistic: tf.Tensor) -> list[tf.Operation]:
        """Returns the assignments that average `mean` or `variance`. The last one writes the moving statistic."""

        def onward(tensor: tf.Tensor) -> list[tf.Tensor]:
            ops = [op for op in readers(tensor) if op not in self.ops and op.type in _AVERAGING + _UPDATES]
            return [result for op in ops for result in _results(op)]

        tensors = reachable([source(statistic, _RESHAPES)], onward)
        found = {op for tensor in tensors for op in readers(tensor) if op.type in _UPDATES}
        return sorted(found, key=lambda op: op._id)  # The order of creation, which has no public name.


@dataclass
class NormalizedLayer:
    """A layer whose output goes to a batch norm."""

    op: tf.Operation
    between: list[tf.Operation]  # From the layer to the batch norm: reshapes, and at most one bias.
    bias: tf.Tensor | None


def match_batch_norm(op: tf.Operation, flow: Dataflow) -> BatchNorm | None:
    """Returns the batch norm that ends in `op`, if one does."""
    if op.type in FUSED:
        x, gamma, beta, mean, variance = op.inputs
        if is_training := op.get_attr("is_training"):
            mean, variance = op.outputs[1:3]
        epsilon = op.get_attr("epsilon")
        return BatchNorm([op], x, op.outputs[0], channel_axis(op), mean, variance, epsilon, gamma, beta, is_training)
    return _match_unfused(op, flow) if op.type in ADDS else None


def layer_before(tensor: tf.Tensor, flow: Dataflow) -> NormalizedLayer | None:
    """Returns the layer that computes `tensor`, but for reshapes and a bias, if there is one."""
    between: list[tf.Operation] = []
    bias = None
    while (op := tensor.op).type not in LAYERS:
        if op.type in (*ADDS, "BiasAdd") and bias is None:
            tensor, bias = op.inputs
            if bias in flow.from_inputs:
                tensor, bias = bias, tensor
            if bias in flow.from_inputs:
                return None
        elif op.type in ("Identity", "Reshape", "BatchToSpaceND", *SWITCHES):
            tensor = op.inputs[0]
        else:
            return None
        between.insert(0, op)
    return NormalizedLayer(op, between, bias)


def channel_axis(op: tf.Operation) -> int:
    """Returns where a layer, a BiasAdd or a fused batch norm has its channels, counted from the end."""
    channels_first = op.type != "MatMul" and op.get_attr("data_format").startswith(b"NC")
    return 1 - (op.outputs[0].shape.rank or 4) if channels_first else -1


def broadcast_axis(*tensors: tf.Tensor) -> int | None:
    """Returns the one axis along which `tensors` vary, counted from the end; None if that is not certain."""
    if any(tensor.shape.rank is None for tensor in tensors):
        return None
    axes = {axis for tensor in tensors for axis in range(-tensor.shape.rank, 0) if size(tensor, axis) != 1}
    return None if len(axes) > 1 else min(axes, default=-1)


def _match_unfused(add: tf.Operation, flow: Dataflow) -> BatchNorm | None:
    """Matches what tf.nn.batch_normalization builds, for slim, tf.layers and every Keras:

    scale = rsqrt(variance + epsilon) * gamma
    output = x * scale + (beta - mean * scale)
    """
    scaled, shift = (tensor.op for tensor in add.inputs)
    beta, scaled_mean = (shift.inputs[0], shift.inputs[1].op) if shift.type == "Sub" else (None, shift)
    if scaled.type != "Mul" or scaled_mean.type != "Mul":
        return None
    (x, scale), (mean, same_scale) = scaled.inputs, scaled_mean.inputs
    rsqrt, gamma = (scale.op.inputs[0].op, scale.op.inputs[1]) if scale.op.type == "Mul" else (scale.op, None)
    if scale is not same_scale or rsqrt.type != "Rsqrt" or (padded := rsqrt.inputs[0].op).type not in ADDS:
        return None
    ops = [add, scaled, shift, scaled_mean, scale.op, rsqrt, padded]
    if beta is None:  # The shift is then -mean * scale.
        if mean.op.type != "Neg":
            return None
        ops.append(mean.op)
        mean = mean.op.inputs[0]
    variance, epsilon = padded.inputs

    moment = source(mean, _RESHAPES).op
    if moment.type == "Mean" and not _reduces_batch(moment):
        return None  # A layer, group or instance norm.
    is_training = moment.type == "Mean" or mean in flow.from_inputs
    axis = broadcast_axis(scale, shift.outputs[0])
    return BatchNorm(ops, x, add.outputs[0], axis, mean, variance, epsilon, gamma, beta, is_training)


def _reduces_batch(mean: tf.Operation) -> bool:
    axes = tf.get_static_value(mean.inputs[1])
    return axes is None or 0 in axes.flat or -(mean.inputs[0].shape.rank or 0) in axes.flat


def _results(op: tf.Operation) -> list[tf.Tensor]:
    """The outputs of `op`. An assignment to a resource variable has none: its result is a read that waits for it."""
    if op.outputs:
        return list(op.outputs)
    return [read.outputs[0] for read in readers(op.inputs[0]) if read.outputs and op in read.control_inputs]
