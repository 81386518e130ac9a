"""Folds a batch norm into the weights of its layer, so that training quantizes the weights that will be deployed."""

import posixpath
from contextlib import suppress
from typing import NamedTuple

import tensorflow as tf

from graph_transforms.quantize import common
from graph_transforms.quantize.batch_norms import OVERWRITES, BatchNorm, NormalizedLayer
from graph_transforms.quantize.dataflow import readers, size
from graph_transforms.quantize.quantizers import new_variable

COPY_SUFFIX = "_Fold"
STATISTICS_SCOPE = "BatchNorm_Fold"


class _Affine(NamedTuple):
    """A batch norm for given statistics: it maps the layer's output y to y * scale + shift."""

    inverse_deviation: tf.Tensor
    scale: tf.Tensor
    shift: tf.Tensor


class _Correction(NamedTuple):
    """What lets training normalize by batch statistics, while the weights are scaled by the steadier moving ones."""

    weights: tf.Tensor
    output: tf.Tensor
    offset: tf.Tensor


def fold(layer: NormalizedLayer, norm: BatchNorm, freeze_delay: int | None) -> tuple[tf.Operation, tf.Operation]:
    """Builds a copy of the layer that includes the batch norm, for the batch norm's readers to use instead.

    Returns the op that adds the bias, and the copy. The old ops stay: in training they supply the batch statistics.
    """
    graph, scope = layer.op.graph, posixpath.dirname(layer.op.name)
    if after := _way_back_to_matrix(layer, norm):
        old, reshapes, axis = after[-1].outputs[0], [], -1
    else:
        reshapes = [op for op in layer.between if op.type in ("Reshape", "BatchToSpaceND")]
        old, axis = norm.output, norm.axis or -1

    def per_channel(vector: tf.Tensor) -> tf.Tensor:
        return vector if axis == -1 else tf.reshape(vector, [-1] + [1] * (-1 - axis))

    with graph.name_scope(scope and f"{scope}/"), graph.device(layer.op.device):
        with graph.name_scope(STATISTICS_SCOPE):
            used = _affine(layer, norm, *_statistics(norm))
            correction = _correction(layer, norm, used, freeze_delay) if norm.is_training else None

        weights = layer.op.inputs[1]
        if correction:
            weights = tf.multiply(weights, _per_filter(layer.op, correction.weights), name="correction_mult")
        weights = tf.multiply(weights, _per_filter(layer.op, used.scale), name="mul_fold")
        copy = _copy(layer.op, [layer.op.inputs[0], weights], layer.op.name)
        new = copy.outputs[0]
        for op in reshapes:
            new = _copy(op, [new, *op.inputs[1:]], posixpath.join(scope, posixpath.basename(op.name))).outputs[0]
        if correction:
            new = tf.multiply(new, per_channel(correction.output), name="post_conv_mul")
            new = tf.add(new, per_channel(correction.offset), name="correction_add")
        shift = per_channel(used.shift)
        # Models often make the batch norm wait for the updates of its moving statistics, so that they run.
        waits = dict.fromkeys(each for op in (*layer.between, *norm.ops, *after) for each in op.control_inputs)
        with graph.control_dependencies(list(waits)):
            new = tf.add(new, shift, name="add_fold")

    if layer.bias is not None:
        # tf.contrib did not fold such a layer, and saved other ranges under the same names. Its checkpoints lack this
        # variable, so they fail to restore instead of giving wrong results.
        new_variable(posixpath.join(scope, "bias_folded"), 1.0)
    common.RerouteTensor(new, old)
    return new.op, copy


def _correction(
    layer: NormalizedLayer, norm: BatchNorm, batch: _Affine, freeze_delay: int | None
) -> _Correction | None:
    """Returns None for a batch norm without moving statistics."""
    updates = [norm.updates(norm.mean), norm.updates(norm.variance)]
    if not all(updates):
        return None
    frozen = None if freeze_delay is None else common.CreateOrGetQuantizationStep() >= freeze_delay
    moving = _affine(layer, norm, *(_read_before(each, frozen) for each in updates))
    ratio = moving.inverse_deviation / batch.inverse_deviation
    if frozen is None:
        return _Correction(ratio, 1 / ratio, tf.zeros_like(ratio))
    return _Correction(ratio, tf.where(frozen, 1.0, 1 / ratio), tf.where(frozen, moving.shift - batch.shift, 0.0))


def _read_before(updates: list[tf.Operation], frozen: tf.Tensor | None) -> tf.Tensor:
    """Returns a moving statistic as it is before this run's `updates`, and makes those do nothing once `frozen`."""
    for update in updates:
        variable, operand = update.inputs
        before = _snapshot(variable, operand.dtype)
        with update.graph.control_dependencies([before]):
            if frozen is None:
                guarded = tf.identity(operand)
            else:
                guarded = tf.where(frozen, before if update.type in OVERWRITES else tf.zeros_like(operand), operand)
        common.RerouteTensor(guarded, operand, can_modify=[update])
    return tf.stop_gradient(before)


def _snapshot(variable: tf.Tensor, dtype: tf.DType) -> tf.Tensor:
    """Returns the one copy of a variable that all its updates wait for: a shared batch norm has several."""
    graph, name = variable.graph, f"{variable.op.name}/before_update"
    with suppress(KeyError):
        return graph.get_tensor_by_name(f"{name}:0")
    value = tf.raw_ops.ReadVariableOp(resource=variable, dtype=dtype) if variable.dtype == tf.resource else variable
    with graph.name_scope(None):
        # A plain read of a reference variable shares its memory, and would still see the update.
        return tf.raw_ops.DeepCopy(x=value, name=name)


def _statistics(norm: BatchNorm) -> tuple[tf.Tensor, tf.Tensor]:
    if norm.is_fused and norm.is_training:
        # The fused op's own statistics pass no gradient, and its variance is not the one that it normalizes by.
        rank = norm.input.shape.rank or 4
        mean, variance = tf.nn.moments(norm.input, [axis for axis in range(rank) if axis - rank != norm.axis])
        return mean, variance
    return norm.mean, norm.variance


def _affine(layer: NormalizedLayer, norm: BatchNorm, mean: tf.Tensor, variance: tf.Tensor) -> _Affine:
    inverse_deviation = tf.math.rsqrt(_vector(variance) + _vector(norm.epsilon))
    scale = inverse_deviation if norm.gamma is None else inverse_deviation * _vector(norm.gamma)
    mean = _vector(mean) if layer.bias is None else _vector(mean) - _vector(layer.bias)
    return _Affine(inverse_deviation, scale, (0.0 if norm.beta is None else _vector(norm.beta)) - mean * scale)


def _vector(value: tf.Tensor | float) -> tf.Tensor:
    tensor = tf.convert_to_tensor(value)
    return tensor if tensor.shape.rank in (0, 1) else tf.reshape(tensor, [-1])


def _per_filter(layer: tf.Operation, vector: tf.Tensor) -> tf.Tensor:
    """Shapes one value for each output channel, so that it broadcasts against the layer's weights."""
    if vector.shape.num_elements() == 1:
        return vector
    if layer.type == "DepthwiseConv2dNative":
        return tf.reshape(vector, tf.shape(layer.inputs[1])[2:])
    if layer.type == "MatMul" and layer.get_attr("transpose_b"):
        return tf.reshape(vector, [-1, 1])
    return vector


def _copy(op: tf.Operation, inputs: list[tf.Tensor], name: str) -> tf.Operation:
    attributes = {key: value for key, value in op.node_def.attr.items() if not key.startswith("_")}
    with op.graph.name_scope(None), op.graph.control_dependencies(op.control_inputs):
        copy = op.graph.create_op(op.type, inputs, name=name + COPY_SUFFIX, attrs=attributes)
    copy.outputs[0].set_shape(op.outputs[0].shape)
    return copy


def _way_back_to_matrix(layer: NormalizedLayer, norm: BatchNorm) -> list[tf.Operation]:
    """A fused batch norm needs images, so a dense layer's output is reshaped there and back. Returns the way back."""
    way = readers(norm.output)
    if [op.type for op in way] == ["Identity"]:
        way += readers(way[0].outputs[0])
    elif len(way) != 1:
        return []
    if layer.op.type != "MatMul" or [op.type for op in way] not in (["Reshape"], ["Identity", "Reshape"]):
        return []
    matrix, restored = layer.op.outputs[0], way[-1].outputs[0]
    if norm.output.shape.rank == 2 or restored.shape.rank != 2 or size(matrix, 1) is None:
        return []
    return way if size(restored, 1) == size(matrix, 1) else []
