"""The four rewrites of tf.contrib.quantize: they check a graph, fold its batch norms and insert fake quantization."""

import logging

import tensorflow as tf

from graph_transforms.quantize import checks, folding, placement
from graph_transforms.quantize.dataflow import Dataflow
from graph_transforms.quantize.fold_plan import FoldPlan
from graph_transforms.quantize.quantizers import Quantizers

_logger = logging.getLogger(__name__)


def create_training_graph(input_graph: tf.Graph | None = None, quant_delay: int = 0) -> None:
    """Rewrites a graph in place, by default the current one, to train with simulated eight-bit quantization.

    Call it after building the model and before adding gradients. Quantization starts with run number `quant_delay`.
    """
    experimental_create_training_graph(input_graph, quant_delay=quant_delay)


def create_eval_graph(input_graph: tf.Graph | None = None) -> None:
    """Rewrites a graph in place, by default the current one, to use the eight-bit ranges that training found."""
    experimental_create_eval_graph(input_graph)


def experimental_create_training_graph(
    input_graph: tf.Graph | None = None,
    weight_bits: int = 8,
    activation_bits: int = 8,
    symmetric: bool = False,
    quant_delay: int | None = 0,
    freeze_bn_delay: int | None = None,
    scope: str | None = None,
) -> None:
    """Like `create_training_graph`, with more settings.

    `symmetric` centres each range on zero. From run number `freeze_bn_delay` on, batch norms use their moving
    statistics, which stop changing. With `scope`, only ops whose names start with that and a slash are rewritten.
    """
    _rewrite(
        input_graph, Quantizers(True, weight_bits, activation_bits, symmetric, quant_delay), freeze_bn_delay, scope
    )


def experimental_create_eval_graph(
    input_graph: tf.Graph | None = None,
    weight_bits: int = 8,
    activation_bits: int = 8,
    symmetric: bool = False,
    quant_delay: int | None = None,
    scope: str | None = None,
) -> None:
    """Like `create_eval_graph`, for a model that `experimental_create_training_graph` trained with these settings."""
    _rewrite(input_graph, Quantizers(False, weight_bits, activation_bits, symmetric, quant_delay), None, scope)


def _rewrite(graph: tf.Graph | None, quantizers: Quantizers, freeze_delay: int | None, scope: str | None) -> None:
    checks.require_settings(quantizers, freeze_delay)
    graph = checks.editable_graph(graph)
    flow, scope = Dataflow(graph), f"{scope.removesuffix('/')}/" if scope else ""
    checks.refuse_gradients(flow)
    checks.refuse_switched_batch_norms(flow, scope)
    if scope and not any(op.name.startswith(scope) for op in flow.ops):
        _logger.warning("Nothing was quantized: no op's name starts with '%s'.", scope)

    plan = FoldPlan(flow, scope)
    # The new ops belong to no scope, loop or dependency that the caller is in.
    with graph.as_default(), graph.name_scope(None), graph.control_dependencies(None):
        folded = dict(folding.fold(layer, norm, freeze_delay) for layer, norm in plan.to_fold)
        placement.quantize_layers(placement.LayerMatcher(flow, folded, plan.replaced).layers(), quantizers, scope)
        placement.quantize_arithmetic(flow, quantizers, scope)

    in_float = dict(plan.declined)
    for op in flow.ops:
        if op.name.startswith(scope) and op not in plan.replaced and (reason := checks.why_float(op, flow)):
            in_float[op.name] = reason
    if in_float:
        _logger.warning("These ops stay in float:%s", "".join(f"\n  {name}: {why}" for name, why in in_float.items()))
