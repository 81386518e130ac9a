"""Variables become constants, wherever and however a model reads them."""

import contextlib
import functools

import numpy as np
import pytest
import tensorflow as tf

from models import saving
from models.saving import checkpoint, editing, frozen, refusal, v1_saved_model, v2_saved_model, variable
from support import graphs
from support.graphs import v1
from support.net import switch_and_merge

KINDS = pytest.mark.parametrize("resource", [False, True], ids=["reference", "resource"])
SAVERS = pytest.mark.parametrize("save", [checkpoint, v1_saved_model])
FLOWS = pytest.mark.parametrize("flow", [switch_and_merge, contextlib.nullcontext], ids=["v1", "v2"])


def loop(step, state):
    return v1.while_loop(lambda i, _: i < 3, lambda i, h: (i + 1, step(h)), (0, state))[1]


def either(x, if_true, if_false):
    return v1.cond(tf.reduce_sum(x) > 0, if_true, if_false)


def called(function, x):
    return tf.function(function, autograph=False)(x)


def layer(w, x):
    return tf.tanh(tf.matmul(x, w))


# Each takes a [2, 4] input and a [4, 4] variable.
READS = {
    "loop": lambda x, w: loop(lambda h: layer(w, h), x),
    "nested_loops": lambda x, w: loop(lambda h: loop(lambda g: layer(w, g), h), x),
    "both_branches": lambda x, w: sum(either(s, lambda: layer(w, x), lambda: x - w[0]) for s in (x, -x)),
    "branch_in_loop": lambda x, w: loop(lambda h: either(h, lambda: layer(w, h), lambda: -h), x),
    "loop_in_branch": lambda x, w: sum(either(s, lambda: loop(lambda h: layer(w, h), x), lambda: x) for s in (x, -x)),
    "gather_in_loop": lambda x, w: loop(lambda h: h + tf.gather(w, tf.argmax(h, 1)), x),
    "only_read_in_branch": lambda x, w: sum(either(s, lambda: tf.identity(w), lambda: tf.eye(4)) for s in (x, -x)),
    "case": lambda x, w: tf.switch_case(tf.argmax(x[0], output_type=tf.int32) % 2, [lambda: x @ w, lambda: x + w[1]]),
    "map": lambda x, w: tf.map_fn(lambda row: tf.linalg.matvec(w, row), x),
}
READS_IN_FUNCTIONS = {
    "call_in_loop": lambda x, w: loop(lambda h: called(functools.partial(layer, w), h), x),
    "loop_in_call": lambda x, w: called(lambda h: READS["loop"](h, w), x),
    "gather_nd_and_shape": lambda x, w: x * w.gather_nd([[1, 2]]) + float(w.shape[0]) * tf.cast(tf.size(w), tf.float32),
    "gradient_of_loop": lambda x, w: tf.gradients(READS["loop"](x, w), x)[0],
}


@KINDS
@SAVERS
def test_a_trained_model_is_cut_to_its_outputs_and_keeps_its_names(net, save, resource):
    y = tf.matmul(net.input(None, 4), variable(4, 3, resource=resource), name="product")
    v1.train.AdamOptimizer().minimize(tf.reduce_sum(y * v1.placeholder(tf.float32, name="labels")))
    result = save(net, y).freeze()
    assert result.ops().keys() == {"Placeholder", "Const", "Identity", "MatMul"}
    assert result.value("w").shape == (4, 3)
    assert "product" in result
    assert (result.report.inputs, result.report.outputs) == (["x"], ["y"])


@KINDS
@FLOWS
@pytest.mark.parametrize("read", READS)
def test_variables_inside_control_flow(net, read, flow, resource):
    with flow():
        y = READS[read](net.input(2, 4), variable(4, 4, resource=resource))
    saved = checkpoint(net, y)
    saved.freeze()
    saved.freeze("optimize_for_inference")


@pytest.mark.parametrize("read", READS | READS_IN_FUNCTIONS)
def test_variables_inside_the_functions_of_tensorflow_2(tmp_path, read):
    random = np.random.RandomState(0)
    w, x = tf.Variable(random.randn(4, 4).astype("f")), random.randn(2, 4).astype("f")
    serve = tf.function(lambda x: {"y": (READS | READS_IN_FUNCTIONS)[read](x, w)}, autograph=False)
    path = v2_saved_model(tmp_path, lambda x: serve(x), tf.TensorSpec([2, 4], name="x"), w=w)
    saved = saving.Saved(path, {"x:0": x}, serve(x)["y"])
    for result in (saved.freeze(), saved.freeze("optimize_for_inference")):
        assert result.lacks(*saving.CALLS)
        assert not [f.signature.name for f in result.graph.library.function if "traced" in f.signature.name]


@KINDS
@SAVERS
@pytest.mark.parametrize("axis", [0, 1])
def test_partitioned_variables(net, save, resource, axis):
    w = variable(5, 7, resource=resource, partitioner=v1.fixed_size_partitioner(3, axis))
    save(net, tf.matmul(net.input(2, 5), w)).freeze()


@KINDS
@pytest.mark.parametrize("shards", [1, 3])
def test_embeddings(net, resource, shards):
    table = variable(10, 4, resource=resource, partitioner=v1.fixed_size_partitioner(shards))
    ids = net.input(2, 3, name="ids", dtype=tf.int64, value=[[0, 9, 4], [4, 1, 7]])
    checkpoint(net, tf.nn.embedding_lookup(table, ids)).freeze("optimize_for_inference")


@pytest.mark.parametrize(
    "value", [np.float16([1.5]), np.float64(2), np.int64([[3]]), [True], ["a", ""], np.ones([0, 2])]
)
def test_variables_of_every_type(net, value):
    stored = v1.Variable(value, name="stored", trainable=False)
    y = tf.concat([tf.as_string(net.input(1)), tf.reshape(tf.as_string(stored), [-1])], 0)
    np.testing.assert_array_equal(
        checkpoint(net, y).freeze().value("stored"), tf.make_ndarray(tf.make_tensor_proto(value))
    )


@KINDS
def test_the_saver_says_which_entry_a_variable_gets(net, resource):
    a, b = (variable(4, name=name, resource=resource) for name in "ab")
    checkpoint(net, net.input(4) * a + b, lambda: v1.train.Saver({"b": a, "a": b}, sharded=True)).freeze()


def test_two_variables_of_one_name_stay_apart(tmp_path):
    a, b = tf.Variable([2.0], name="w"), tf.Variable([5.0], name="w")
    scale = tf.function(lambda x, w: x * w)
    path = v2_saved_model(tmp_path, lambda x: {"y": scale(x, a) - scale(x, b)}, tf.TensorSpec([1], name="x"), a=a, b=b)
    saving.Saved(path, {"x:0": [1.0]}, np.float32([-3])).freeze()


@SAVERS
@pytest.mark.parametrize("flaw", ["stale_shapes", "gpu", "unknown_op_in_training"])
def test_flaws_that_stop_tensorflow_from_importing_or_restoring_do_no_harm(net, save, flaw):
    y = layer(variable(4, 4), net.input(2, 4))
    v1.train.GradientDescentOptimizer(0.1).minimize(tf.reduce_sum(y * tf.sin(net.weights(4), name="augment")))
    saved = save(net, y)
    with editing(next(saved.path.glob("*.meta"), saved.path)) as meta:
        for node in meta.graph_def.node:
            if flaw == "stale_shapes":
                node.attr["_output_shapes"].list.shape.add().dim.add(size=99)
            elif flaw == "gpu":
                node.device = "/job:worker/device:GPU:1"
            elif node.name == "augment":
                node.op = "LongGoneOp"
    assert not any(node.device for node in saved.freeze("optimize_for_inference").graph.node)


def test_a_frozen_loop_or_branch_is_stateless_and_knows_the_shapes_of_its_weights(tmp_path):
    w = tf.Variable(np.ones([4, 4], np.float32))
    path = v2_saved_model(tmp_path, lambda x: {"y": READS["branch_in_loop"](x, w)}, tf.TensorSpec([2, 4]), w=w)
    graph = frozen(path, transforms="sort_by_execution_order").graph
    assert {op for op in saving.all_ops(graph) if op.endswith(("If", "While"))} == {"StatelessIf", "StatelessWhile"}
    (node,) = (node for node in graph.node if node.op == "StatelessWhile")
    assert tf.TensorShape(node.attr["output_shapes"].list.shape[-1]).as_list() == [4, 4]
    for function in graph.library.function:
        assert not function.signature.is_stateful
        shapes = [shape for arg in function.arg_attr.values() for shape in arg.attr["_output_shapes"].list.shape]
        assert tf.TensorShape([4, 4]).as_proto() in shapes


def test_a_variable_that_was_not_saved_is_refused_by_name(net):
    y = net.input(4) * variable(4) + variable(4, name="scratch", collections=[v1.GraphKeys.LOCAL_VARIABLES])
    assert "'scratch'" in refusal(checkpoint(net, y).path, outputs="y")


def test_a_listed_input_cuts_off_what_lies_before_it(net):
    hidden = tf.identity(net.input(2, 4) + v1.assign_add(variable(4, name="noise"), tf.ones(4)), name="hidden")
    saved = checkpoint(net, layer(variable(4, 4), net.feed(hidden)))
    del saved.feeds["x:0"]
    result = saved.freeze(inputs="hidden")
    assert result["hidden"].op == "Placeholder"
    assert "x" not in result


def test_the_outputs_of_a_training_graph_are_guessed_and_announced(net):
    logits = layer(variable(4, 4), net.input(2, 4))
    loss = tf.reduce_sum(logits * v1.placeholder(tf.float32, name="labels"))
    v1.summary.scalar("loss", loss)
    v1.train.AdamOptimizer().minimize(loss, v1.train.get_or_create_global_step())
    saved = checkpoint(net, tf.nn.softmax(logits))
    result = frozen(saved.path)
    assert (result.report.inputs, result.report.outputs) == (["x"], ["y"])
    assert any(note.endswith(": y") for note in result.report.notes)
    graphs.assert_close([saved.expected], result.run(feeds=saved.feeds))


@pytest.mark.parametrize("options", [{"jit_compile": True}, {"experimental_attributes": {"_noinline": True}}], ids=str)
def test_variables_in_a_function_that_asks_not_to_be_inlined(tmp_path, options):
    w = tf.Variable([2.0])
    scale = tf.function(lambda x: x * w, **options)
    path = v2_saved_model(tmp_path, lambda x: {"y": scale(x)}, tf.TensorSpec([1], name="x"), w=w)
    saving.Saved(path, {"x:0": [3.0]}, np.float32([6])).freeze("optimize_for_inference")


def test_a_custom_gradient_leaves_no_function_behind(tmp_path):
    w = tf.Variable([0.0])
    options = tf.saved_model.SaveOptions(experimental_custom_gradients=True)
    (module := tf.Module()).w = w
    serve = tf.function(lambda x: {"y": tf.nn.silu(x * w)}).get_concrete_function(tf.TensorSpec([1], name="x"))
    tf.saved_model.save(module, str(tmp_path / "saved"), serve, options)
    result = saving.Saved(tmp_path / "saved", {"x:0": [3.0]}, np.float32([0])).freeze("optimize_for_inference")
    assert not result.graph.library.function
    assert result.lacks("IdentityN")


def test_a_checkpoint_cut_into_shards_by_size(tmp_path):
    (module := tf.Module()).w = tf.Variable(np.arange(600, dtype=np.float32))
    serve = tf.function(lambda x: {"y": x * module.w}).get_concrete_function(tf.TensorSpec([], name="x"))
    options = tf.saved_model.SaveOptions(experimental_sharding_callback=tf.train.experimental.MaxShardSizePolicy(1000))
    tf.saved_model.save(module, str(tmp_path / "saved"), serve, options)
    saving.Saved(tmp_path / "saved", {"x:0": 1.0}, module.w.numpy()).freeze()


@pytest.mark.parametrize("transforms", ["remove_device", "remove_nodes(op=Identity) fold_constants"])
@pytest.mark.parametrize("nested", [False, True])
def test_a_frozen_layer_norm_keeps_its_epsilon_under_onednn(tmp_path, transforms, nested):
    gamma, beta = (tf.Variable(np.linspace(-1, end, 64, dtype=np.float32)) for end in (1, 2))

    def normalize(x):
        x /= 100
        mean, variance = tf.nn.moments(x, [2], keepdims=True)
        return {"y": tf.nn.batch_normalization(x, mean, variance, beta, gamma, 1e-12) * 2}

    function = tf.function(normalize, autograph=False) if nested else normalize
    spec = tf.TensorSpec([None, 5, 64])
    path = saving.v2_saved_model(tmp_path, lambda x: function(x), spec, gamma=gamma, beta=beta)
    saving.resaved(path, transforms=transforms)  # Verification runs the result with oneDNN on and off.
