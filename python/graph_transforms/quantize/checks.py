"""What the rewrites refuse, before they change anything, and why they leave a layer in float."""

import re
from numbers import Integral

import tensorflow as tf

from graph_transforms.quantize.batch_norms import FUSED, layer_before, match_batch_norm
from graph_transforms.quantize.dataflow import LAYERS, Dataflow, source
from graph_transforms.quantize.quantizers import Quantizers, fake_quant_behind

_BRANCHES = ("Case", "If", "StatelessCase", "StatelessIf")
_CALLS = (*_BRANCHES, "PartitionedCall", "StatefulPartitionedCall", "StatelessWhile", "While")
_OPTIMIZER = re.compile(r"(Resource)?(Sparse)?Apply[A-Z]")
_UNSUPPORTED_LAYER = re.compile(
    r"BatchMatMul(V\d)?|BlockLSTM(V2)?|Conv(3D)?|Conv[23]DBackpropInput(V2)?|Einsum|(GRU|LSTM)BlockCell"
)


def require_settings(quantizers: Quantizers, freeze_delay: int | None) -> None:
    for name, bits in (("weight_bits", quantizers.weight_bits), ("activation_bits", quantizers.activation_bits)):
        if not isinstance(bits, Integral) or not 2 <= bits <= 16:
            raise ValueError(f"{name} must be a whole number from 2 to 16, not {bits!r}.")
    for name, delay in (("quant_delay", quantizers.delay), ("freeze_bn_delay", freeze_delay)):
        if delay is not None and (not isinstance(delay, Integral) or delay < 0):
            raise ValueError(f"{name} must be None or a whole number of runs, not {delay!r}.")


def editable_graph(graph: object) -> tf.Graph:
    """Returns `graph`, or the default graph for None."""
    advice = "Build the model under `with tf.Graph().as_default():`, and rewrite that graph."
    if graph is None:
        if tf.executing_eagerly():
            raise RuntimeError(f"There is no graph to rewrite in eager mode. {advice}")
        graph = tf.compat.v1.get_default_graph()
    if not isinstance(graph, tf.Graph):
        raise TypeError(f"input_graph must be a tf.Graph, not a {type(graph).__name__}. {advice}")
    if graph.building_function:
        raise RuntimeError(f"The graph of a tf.function cannot hold the variables for the ranges. {advice}")
    return graph


def refuse_gradients(flow: Dataflow) -> None:
    """Gradients that exist already would bypass the quantizers, and train the float model."""
    names = {op.name for op in flow.ops}
    for op in reversed(flow.ops):  # An optimizer comes last, and makes the clearer message.
        if _OPTIMIZER.match(op.type) or _is_gradient(op.name, names):
            raise ValueError(
                f"Training op found in graph: '{op.name}' ({op.type}). "
                "Rewrite the graph first, then add the gradients and the optimizer."
            )


def refuse_switched_batch_norms(flow: Dataflow, scope: str) -> None:
    """A layer has one set of folded weights, so its batch norm must have one mode.

    A layer that is also called with a fixed mode passes. Keras 2 builds a model by such a call, which never runs.
    """
    switched, fixed = {}, set()
    for op in flow.ops:
        if op.type in _BRANCHES and not flow.called_op_types(op).isdisjoint((*FUSED, "Rsqrt")):
            inputs, is_switched = op.inputs, True
        elif norm := match_batch_norm(op, flow):
            inputs, is_switched = [norm.input], norm.is_switched
        else:
            continue
        for layer in filter(None, (layer_before(tensor, flow) for tensor in inputs)):
            variable = source(layer.op.inputs[1], through=("Identity", "ReadVariableOp"))
            if not is_switched:
                fixed.add(variable)
            elif layer.op.name.startswith(scope):
                switched[variable] = op
    for variable, op in switched.items():
        if variable not in fixed:
            raise ValueError(
                f"The batch norm '{op.name}' cannot be folded, as it chooses its mode while the graph runs. "
                "Give is_training as a Python bool, and build one graph to train and one to evaluate."
            )


def why_float(op: tf.Operation, flow: Dataflow) -> str | None:
    """Returns why `op` was not quantized, if it is or calls a layer and was not."""
    if op.type in _CALLS:
        calls_layer = any(kind in LAYERS or _UNSUPPORTED_LAYER.fullmatch(kind) for kind in flow.called_op_types(op))
        return "its layers are inside a function, a loop or a branch" if calls_layer else None
    if _UNSUPPORTED_LAYER.fullmatch(op.type):
        return f"{op.type} is not supported"
    if op.type not in LAYERS or any(_is_quantized_weights(tensor, flow) for tensor in op.inputs):
        return None
    if op in flow.in_control_flow:
        return "it is inside a loop or a branch"
    if op.outputs[0].dtype != tf.float32:
        return "it is not float32"
    if not any(map(flow.is_weights, op.inputs)):
        return "its weights are not a variable of one or two parts, or a product that no input affects"
    return "it has no bias, and no Relu, Relu6 or Identity follows it directly"


def _is_quantized_weights(tensor: tf.Tensor, flow: Dataflow) -> bool:
    """Our quantizers of weights have a narrow range. A model's own may have any."""
    op = fake_quant_behind(tensor)
    return op is not None and (op.get_attr("narrow_range") or flow.is_weights(op.inputs[0]))


def _is_gradient(name: str, names: set[str]) -> bool:
    """TensorFlow names the gradient of the op X "SCOPE/X_grad/...", or under a tape "gradient_tape/..."."""
    if "gradient_tape/" in name:
        return True
    match = re.match(r"(.*)_grad(_\d+)?/", name)
    parts = match[1].split("/") if match else []
    return any("/".join(parts[start:]) in names for start in range(1, len(parts)))
