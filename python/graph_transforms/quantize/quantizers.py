"""Builds a quantizer: a fake-quantization op, the variables for its range, and in training the ops that track it."""

import logging
from collections.abc import Callable
from dataclasses import dataclass

import tensorflow as tf

from graph_transforms.quantize import common
from graph_transforms.quantize.dataflow import reachable

_logger = logging.getLogger(__name__)

_FAKE_QUANTS = ("FakeQuantWithMinMaxArgs", "FakeQuantWithMinMaxVars", "FakeQuantWithMinMaxVarsPerChannel")
_DECAY = 0.999
_START = 6.0

_Tracker = Callable[[tf.Variable, tf.Tensor, str], tf.Tensor]


def fake_quant_behind(tensor: tf.Tensor) -> tf.Operation | None:
    """Returns the fake-quantization op that `tensor` comes from, directly or through a delay, if there is one."""
    op = tensor.op.inputs[1].op if tensor.op.type == "SelectV2" else tensor.op
    return op if op.type in _FAKE_QUANTS else None


@dataclass(frozen=True)
class Quantizers:
    """The settings that all quantizers of a graph share."""

    is_training: bool
    weight_bits: int
    activation_bits: int
    symmetric: bool
    delay: int | None

    def on_weights(self, tensor: tf.Tensor, name: str, readers: list[tf.Operation]) -> None:
        """Makes `readers` take `tensor` quantized to its current extremes."""
        self._insert(tensor, name, readers, -_START, self.weight_bits, narrow=True, track=_assign_last)

    def on_activation(self, tensor: tf.Tensor, name: str, start: float) -> None:
        """Makes all readers take `tensor` quantized to a moving average of its extremes."""
        self._insert(tensor, name, tensor.consumers(), start, self.activation_bits, narrow=False, track=_assign_average)

    def _insert(
        self,
        tensor: tf.Tensor,
        name: str,
        readers: list[tf.Operation],
        start: float,
        bits: int,
        narrow: bool,
        track: _Tracker,
    ) -> None:
        if _feeds_fake_quant(tensor):
            return
        if not readers:
            _logger.warning(
                "Fetching '%s' gives float values. Put a tf.identity after it, and fetch that.", tensor.name
            )
        with tensor.graph.name_scope(name) as scope:
            low, high = new_variable(f"{scope}min", start), new_variable(f"{scope}max", _START)
            if self.is_training:
                lowest, highest = self._extremes(tensor, bits, narrow)
                low, high = track(low, lowest, "Min"), track(high, highest, "Max")
            result = tf.quantization.fake_quant_with_min_max_vars(tensor, low, high, num_bits=bits, narrow_range=narrow)
            if self.delay:
                # Unlike a branch, this always runs the quantizer, whose range is thus ready when the delay ends.
                is_active = tf.greater_equal(common.CreateOrGetQuantizationStep(), self.delay, name="activate_quant")
                result = tf.where(is_active, result, tensor, name="delayed_quant")
        common.RerouteTensor(result, tensor, can_modify=readers)

    def _extremes(self, tensor: tf.Tensor, bits: int, narrow: bool) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns a range that holds `tensor` and zero."""
        low, high = tf.reduce_min(tensor, name="BatchMin"), tf.reduce_max(tensor, name="BatchMax")
        if not self.symmetric:
            return tf.minimum(low, 0.0), tf.maximum(high, 0.0)
        ratio = -1.0 if narrow else -(2**bits - 2) / 2**bits  # The full range has one more negative value.
        return tf.minimum(low, high / ratio), tf.maximum(high, low * ratio)


def _assign_last(bound: tf.Variable, value: tf.Tensor, side: str) -> tf.Tensor:
    return tf.convert_to_tensor(bound.assign(value, name=f"Assign{side}Last"))


def _assign_average(bound: tf.Variable, value: tf.Tensor, side: str) -> tf.Tensor:
    """The average starts from zero, and is divided by the weight that its samples have so far."""
    # Checkpoints of tf.contrib have the quantizer's scope twice in these names.
    prefix = f"{bound.graph.get_name_scope()}/{bound.op.name}"
    biased, steps = new_variable(f"{prefix}/biased", 0.0), new_variable(f"{prefix}/local_step", 0.0)
    average = biased.assign_sub((biased - value) * (1 - _DECAY)) / (1 - _DECAY ** steps.assign_add(1.0))
    return tf.convert_to_tensor(bound.assign(average, name=f"Assign{side}Ema"))


def new_variable(name: str, value: float) -> tf.Variable:
    """Returns an untrainable scalar with this full name, whatever scope the caller is in."""
    with tf.compat.v1.get_default_graph().name_scope(None):
        return tf.compat.v1.Variable(value, name=name, trainable=False, aggregation=tf.VariableAggregation.MEAN)


def _feeds_fake_quant(tensor: tf.Tensor) -> bool:
    def reshaped(each: tf.Tensor) -> list[tf.Tensor]:
        return [op.outputs[0] for op in each.consumers() if op.type in ("Identity", "Reshape")]

    return any(op.type in _FAKE_QUANTS for each in reachable([tensor], reshaped) for op in each.consumers())
