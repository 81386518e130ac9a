"""What optimize_for_inference does to recurrent layers, written here the way that Keras traces them."""

import dataclasses
import random

import numpy as np
import pytest
import tensorflow as tf

import graph_transforms
from properties.seeds import batches
from support.graphs import v1
from support.net import Net

UNITS, DEPTH = 3, 2


@dataclasses.dataclass
class Layer:
    cell: str = "lstm"  # Or gru, simple, relu_lstm.
    steps: int = 4
    batch: int = 2
    free: str = ""  # Which of "steps" and "batch" are unknown.
    returns: str = "sequence"  # Or last, last_of_sequence, states.
    bias: bool = True
    mask: bool = False
    backwards: bool = False
    state_batch: int | None = None  # The state is fed, with this many rows.
    steps_left_out: int = 0
    dtype: type = np.float32

    def build(self, net):
        shape = [None if name in self.free else getattr(self, name) for name in ("steps", "batch")]
        x = net.input(*shape, DEPTH, dtype=self.dtype, value=net.random(self.steps, self.batch, DEPTH))
        x = tf.reverse(x, [0]) if self.backwards else x
        steps = (x.shape[0] if shape[0] is not None else tf.shape(x)[0]) - self.steps_left_out
        if self.state_batch is None:
            start = tf.zeros([tf.shape(x)[1], UNITS], self.dtype)
        else:
            start = net.input(shape[1], UNITS, name="h", dtype=self.dtype, value=net.random(self.state_batch, UNITS))
        rows = tf.TensorArray(x.dtype, tf.shape(x)[0]).unstack(x)
        keep = tf.TensorArray(tf.bool, tf.shape(x)[0]).unstack(x[..., :1] > 0) if self.mask else None
        outputs = tf.TensorArray(x.dtype, 1 if self.returns == "last" else steps, element_shape=[shape[1], UNITS])
        cell = self.make_cell(net)

        def step(t, outputs, h, c):
            states = cell(rows.read(t), h, c)
            if self.mask:
                states = [tf.where(keep.read(t), new, old) for new, old in zip(states, (h, c), strict=True)]
            return t + 1, outputs.write(0 if self.returns == "last" else t, states[0]), *states

        _, outputs, h, c = tf.while_loop(
            lambda t, *_: t < steps, step, (0, outputs, start, start), maximum_iterations=steps
        )
        if self.returns == "states":
            return {"h_out": h, "c_out": c}
        return {"y": outputs.stack() if self.returns == "sequence" else outputs.stack()[-1]}

    def make_cell(self, net):
        width = UNITS * {"simple": 1, "gru": 3}.get(self.cell, 4)
        shapes = [(DEPTH, width), (UNITS, width), (width,), (2, width)]
        kernel, recurrent, bias, two_biases = (net.weights(*shape, dtype=self.dtype) for shape in shapes)

        def gru(x, h, c):
            from_x, from_h = x @ kernel, h @ recurrent
            if self.bias:
                from_x, from_h = tf.nn.bias_add(from_x, two_biases[0]), from_h + two_biases[1]
            z, r, new = tf.split(from_x, 3, -1)
            z, r = tf.sigmoid(z + from_h[:, :UNITS]), tf.sigmoid(r + from_h[:, UNITS : 2 * UNITS])
            return z * h + (1 - z) * tf.tanh(new + r * from_h[:, 2 * UNITS :]), c

        def others(x, h, c):
            gates = x @ kernel + h @ recurrent
            gates = tf.nn.bias_add(gates, bias) if self.bias else gates
            if self.cell == "simple":
                return tf.tanh(gates), c
            activation, (i, f, g, o) = tf.tanh if self.cell == "lstm" else tf.nn.relu, tf.split(gates, 4, 1)
            c = tf.sigmoid(f) * c + tf.sigmoid(i) * activation(g)
            return tf.sigmoid(o) * activation(c), c

        return gru if self.cell == "gru" else others


def optimize(net, target, layer, options=""):
    """Checks that the result computes the same, and that a second run changes nothing."""
    transforms = f"optimize_for_inference(target={target}{options})"
    result = net.transform(transforms, **layer.build(net))
    ends = (",".join(names).encode() for names in (result.report.inputs, result.report.outputs))
    again = graph_transforms.TransformGraphWithStringInputs(result.graph.SerializeToString(), *ends, transforms)
    assert v1.GraphDef.FromString(again) == result.graph
    return result


def in_the_loop(result):
    return [node.op for function in result.graph.library.function for node in function.node_def if node.op != "Const"]


def reasons(result):
    return " ".join(each.reason for each in result.report.declined)


@pytest.mark.parametrize("free", ["", "batch", "steps", "steps batch"])
@pytest.mark.parametrize("returns", ["sequence", "last", "states"])
def test_an_lstm_is_fused_for_tensorflow(net, free, returns):
    result = optimize(net, "tensorflow", Layer(free=free, returns=returns))
    assert result.ops()["BlockLSTMV2"] == 1 and not result.graph.library.function


@pytest.mark.parametrize(
    "layer",
    [Layer(steps=0, free="steps", returns=returns) for returns in ("sequence", "last", "states")]
    + [Layer(batch=0, free="batch", returns="states"), Layer(steps=0, free="steps", returns="states", state_batch=2)],
)
@pytest.mark.parametrize("options", ["", ", skip=fuse_lstm"])
def test_an_empty_sequence_or_batch_gives_what_it_gave(net, layer, options):
    result = optimize(net, "tensorflow", layer, options)
    assert in_the_loop(result).count("MatMul") == (1 if options else 0)


@pytest.mark.parametrize(
    ("layer", "products"),
    [
        (Layer(batch=1, free="batch", state_batch=3), 1),
        (Layer(steps_left_out=1), 2),
        (Layer(dtype=np.float64), 1),
        (Layer(mask=True), 1),
        (Layer("relu_lstm"), 1),
    ],
)
def test_an_lstm_that_the_kernel_might_get_wrong_is_declined(net, layer, products):
    result = optimize(net, "tensorflow", layer)
    assert "not fused" in reasons(result) and in_the_loop(result).count("MatMul") == products


@pytest.mark.parametrize("free", ["", "batch", "steps", "steps batch"])
def test_a_simple_layer_is_left_with_one_product_one_counter_and_no_list_of_outputs(net, free):
    result = optimize(net, "portable", Layer("simple", free=free, returns="last"))
    assert sorted(in_the_loop(result)) == ["AddV2", "AddV2", "Less", "MatMul", "Tanh", "TensorListGetItem"]


def test_the_gates_of_a_gru_come_from_one_split_each(net):
    ops = in_the_loop(optimize(net, "portable", Layer("gru")))
    assert (ops.count("Split"), ops.count("StridedSlice"), ops.count("MatMul")) == (2, 0, 1)


@pytest.mark.parametrize("batch", [None, 2])
def test_a_step_that_is_run_only_for_its_shape_goes(net, batch):
    x = net.input(batch, DEPTH)
    zeros = tf.zeros([tf.shape(x)[0], UNITS])
    h, _ = Layer().make_cell(net)(x, zeros, zeros)
    result = net.transform("optimize_for_inference", y=tf.raw_ops.ZerosLike(x=h) + x[:, :1])
    assert result.lacks("MatMul", "ZerosLike")


def test_zeros_that_may_have_been_broadcast_do_not_give_the_shape(net):
    x, row = net.input(None, UNITS), net.input(None, UNITS, name="row", value=np.ones((1, UNITS)))
    y = tf.raw_ops.ZerosLike(x=tf.tanh(x * tf.zeros(tf.shape(row))))
    assert "ZerosLike" in net.transform("optimize_for_inference", y=y).ops()


def test_two_calls_of_a_layer_are_merged_and_two_layers_share_no_list(net):
    def layer(activation):
        step = lambda t, ys, h: (t + 1, ys.write(t, activation(h)), activation(h))  # noqa: E731
        run = lambda x: tf.while_loop(lambda t, *_: t < 3, step, (0, tf.TensorArray(x.dtype, 3), x))[1].stack()  # noqa: E731
        return tf.function(run, autograph=False)

    x, sine, cosine = net.input(2), layer(tf.sin), layer(tf.cos)
    result = net.transform("optimize_for_inference", y=sine(x) * sine(x) + cosine(x))
    assert (result.ops()["StatelessWhile"], result.ops()["TensorListReserve"]) == (2, 2)


def test_slices_that_leave_a_gap_stay(net):
    x = net.input(2, 6)
    result = net.transform("optimize_for_inference", y=x[:, :2] * x[:, 1:3] * x[:, 4:])
    assert result.ops()["StridedSlice"] == 3


def test_by_default_an_lstm_keeps_the_form_that_converters_know(net):
    result = optimize(net, "portable", Layer(returns="last"))
    assert in_the_loop(result).count("MatMul") == 2 and "TensorListSetItem" in in_the_loop(result)
    assert "target=tensorflow" in reasons(result)


def test_inputs_that_the_loop_does_not_reach_are_not_projected(net):
    assert in_the_loop(optimize(net, "portable", Layer("simple", steps_left_out=2))).count("MatMul") == 2


@pytest.mark.parametrize("cell", ["gru", "lstm"])
def test_a_sequence_too_long_to_work_on_at_once_stays_in_its_loop(net, cell):
    result = net.apply("optimize_for_inference(target=tensorflow)", **Layer(cell, steps=1_000_000).build(net))
    assert in_the_loop(result).count("MatMul") == 2 and "memory" in reasons(result)


@batches(40)
def test_random_layers(tmp_path, seeds):
    for seed in seeds:
        pick = random.Random(seed).choice
        batch = pick([1, 3])
        layer = Layer(
            cell=pick(["lstm", "lstm", "gru", "simple", "relu_lstm"]),
            steps=pick([2, 5]),
            batch=batch,
            free=pick(["", "batch", "steps", "steps batch"]),
            returns=pick(["sequence", "last", "last_of_sequence", "states"]),
            bias=pick([True, False]),
            mask=pick([True, False, False]),
            backwards=pick([True, False]),
            state_batch=pick([None, batch]),
            steps_left_out=pick([0, 0, 0, 1]),
        )
        print(layer)
        with tf.Graph().as_default():
            optimize(Net(tmp_path), pick(["portable", "tensorflow"]), layer)
