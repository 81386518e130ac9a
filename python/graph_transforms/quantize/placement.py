"""Decides which tensors get a quantizer, and its name. Checkpoints hold the ranges under these names."""

import posixpath
from collections.abc import Iterator
from dataclasses import dataclass, replace

import tensorflow as tf

from graph_transforms.quantize.dataflow import ADDS, LAYERS, Dataflow, readers, source
from graph_transforms.quantize.quantizers import Quantizers, fake_quant_behind

_RELUS = ("Relu", "Relu6")
_KEEP_QUANTIZED = ("BatchToSpaceND", "Identity", "Max", "MaxPool", "Reshape", "SpaceToBatchND")


@dataclass(frozen=True)
class Layer:
    """A layer op and what follows it, in this order. An integer kernel computes as far as `output` in one go."""

    op: tf.Operation
    weights: tf.Tensor
    output: tf.Operation
    bias: tf.Operation | None = None
    residual: tf.Operation | None = None  # An add between the bias and the activation.
    late_residual: tf.Operation | None = None  # An add after the activation.


class LayerMatcher:
    """Matches backwards, from the op that ends a layer. Where two layers meet in an add, only one continues through it.

    `folded` gives, for the op that adds the bias of a folded layer, that layer's op. `replaced` are the ops that were
    folded, which remain only to supply batch statistics.
    """

    def __init__(self, flow: Dataflow, folded: dict[tf.Operation, tf.Operation], replaced: set[tf.Operation]) -> None:
        self._flow = flow
        self._folded = folded
        self._excluded = replaced | flow.in_control_flow

    def layers(self) -> list[Layer]:
        """Returns each layer with its longest match; among equals, the one that ends first in the graph."""
        ends = [op for op in self._flow.graph.get_operations() if op not in self._excluded]
        found: dict[tf.Operation, Layer] = {}
        for match in (self._late_residual, self._activation, self._bias, self._separable):
            for layer in filter(None, map(match, ends)):
                found.setdefault(layer.op, layer)
        return list(found.values())

    def _late_residual(self, op: tf.Operation) -> Layer | None:
        if op.type not in ADDS or op.outputs[0] in self._flow.in_loss:
            return None
        layer = self._activation(op.inputs[1].op) or self._activation(op.inputs[0].op)
        return layer and replace(layer, late_residual=op)

    def _activation(self, op: tf.Operation) -> Layer | None:
        if op.type not in (*_RELUS, "Identity") or self._runs_updates(op):
            return None
        before = op.inputs[0].op
        layer = self._biased(before) or self._residual(before) or self._bare(before)
        return layer and replace(layer, output=op)

    def _runs_updates(self, op: tf.Operation) -> bool:
        """Whether `op` is the Identity by which a batch norm runs its own updates. The eval graph will not have it."""
        waits = any(each.type.startswith(("Assign", "ReadVariableOp")) for each in op.control_inputs)
        return waits and op.type == "Identity" and op.inputs[0].op in self._folded

    def _residual(self, op: tf.Operation) -> Layer | None:
        if op.type not in ADDS:
            return None
        layer = self._biased(op.inputs[0].op) or self._biased(op.inputs[1].op)
        return layer and replace(layer, residual=op)

    def _biased(self, op: tf.Operation) -> Layer | None:
        is_wrapped = op.type == "Identity" and op.inputs[0].op.type in ADDS
        return self._bias(op.inputs[0].op if is_wrapped else op)

    def _bias(self, op: tf.Operation) -> Layer | None:
        if copy := self._folded.get(op):
            return Layer(copy, copy.inputs[1], output=op, bias=op)
        if op.type not in (*ADDS, "BiasAdd"):
            return None
        layer = self._product(op.inputs[0].op) or self._product(op.inputs[1].op)
        return layer and replace(layer, output=op, bias=op)

    def _separable(self, op: tf.Operation) -> Layer | None:
        return self._product(op.inputs[0].op) if op.type == "Conv2D" else None

    def _product(self, op: tf.Operation) -> Layer | None:
        return self._bare(op.inputs[0].op if op.type == "BatchToSpaceND" else op)

    def _bare(self, op: tf.Operation) -> Layer | None:
        if op.type not in LAYERS or op in self._excluded or op.outputs[0].dtype != tf.float32:
            return None
        weights = next(filter(self._flow.is_weights, reversed(op.inputs)), None)
        return None if weights is None else Layer(op, weights, output=op)


def quantize_layers(layers: list[Layer], quantizers: Quantizers, scope: str) -> None:
    """Quantizes the weights of each layer, and its values wherever integer kernels would store them."""
    for layer in layers:
        if layer.op.name.startswith(scope):
            in_scope = [op for op in layer.weights.consumers() if op.name.startswith(scope)]
            quantizers.on_weights(layer.weights, _beside(layer.op.name, "weights_quant"), in_scope)
        for op, name, start in _activations(layer):
            if op.name.startswith(scope):
                quantizers.on_activation(op.outputs[0], name, start)


def quantize_arithmetic(flow: Dataflow, quantizers: Quantizers, scope: str) -> None:
    """Quantizes the model's other sums and products of quantized values."""
    for op in flow.sorted_ops:  # So that each op finds its inputs already quantized.
        if op.type not in (*ADDS, "Mul") or not op.name.startswith(scope) or op in flow.in_control_flow:
            continue
        result = op.outputs[0]
        is_fused = len(after := readers(result)) == 1 and after[0].type in _RELUS
        if any(map(_is_quantized_activation, op.inputs)) and not is_fused and result not in flow.in_loss:
            quantizers.on_activation(result, f"{op.name}/activation_{op.type}_quant", -6.0)


def _activations(layer: Layer) -> Iterator[tuple[tf.Operation, str, float]]:
    """Yields the ops of `layer` to quantize, each with its quantizer's name and the minimum that this starts from."""
    if layer.residual:
        yield layer.output, _beside(posixpath.dirname(layer.op.name), "act_quant"), 0.0
        yield layer.bias, _beside(layer.op.name, "conv_quant"), -6.0
    else:
        yield layer.output, _beside(layer.op.name, "act_quant"), 0.0
    if (add := layer.late_residual) and not any(op.type in _RELUS for op in readers(add.outputs[0])):
        yield add, _beside(add.name, "post_activation_bypass_quant"), -6.0


def _is_quantized_activation(tensor: tf.Tensor) -> bool:
    op = fake_quant_behind(source(tensor, _KEEP_QUANTIZED))
    return op is not None and not op.get_attr("narrow_range")  # Weights have the narrow range.


def _beside(path: str, name: str) -> str:
    return posixpath.join(posixpath.dirname(path), name)
