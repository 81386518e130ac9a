"""What the user says of inputs and outputs: their keys, their names and their shapes."""

import contextlib
import re

import numpy as np
import pytest
import tensorflow as tf

from graph_transforms import load, transform_file
from models.saving import assert_serves, frozen, meta_graph, refusal, resaved
from support import graphs
from support.commands import command
from support.net import switch_and_merge

X = np.float32([[1, -2]])


@pytest.fixture
def model(tmp_path):
    """One function under two keys, as Keras exports it, with a default for its second input."""
    (module := tf.Module()).w = tf.Variable([2.0, 3.0])
    half = tf.constant(0.5)

    def serve(x, gain=half):
        hidden = tf.multiply(x, module.w, name="hidden")
        return {"y": tf.reshape(hidden * gain, [tf.shape(x)[0], -1]), "z": -x}

    module.serve = tf.function(serve, [tf.TensorSpec([None, 2]), tf.TensorSpec([])], autograph=False)
    tf.saved_model.save(module, str(tmp_path / "saved"), {"serve": module.serve, "serving_default": module.serve})
    return tmp_path / "saved"


def suggestion(model, name):
    return re.search(r"Did you mean '([^']*)'", refusal(model, outputs=name))[1]


def shape_of(info):
    return tf.TensorShape(info.tensor_shape).as_list()


@pytest.mark.parametrize("listed", [{}, {"outputs": "y,z"}])
def test_rename_node_renames_the_key_and_its_default(model, listed):
    renames = [("x", "rows"), ("gain", "volume"), ("y", "scores")]
    transforms = [f"rename_node(old_node_name={old}, new_node_name={new})" for old, new in renames]
    folder = resaved(model, transforms=" ".join(transforms), **listed)
    assert_serves(folder, {"rows": X, "volume": np.float32(1)}, {"scores": X * np.float32([2, 3]), "z": -X})
    assert list(meta_graph(folder).signature_def["serving_default"].defaults) == ["volume"]


@pytest.mark.parametrize(
    ("options", "defaults"), [({"outputs": "y"}, ["gain"]), ({"transforms": "freeze_inputs(name=gain, value=1)"}, [])]
)
def test_a_default_stays_as_long_as_its_input(model, options, defaults):
    assert list(meta_graph(resaved(model, **options)).signature_def["serving_default"].defaults) == defaults


def test_only_nodes_of_the_signature_in_use_are_suggested_and_accepted(model):
    hidden = suggestion(model, "hidden")
    result = frozen(model, outputs=f"{hidden},y")
    assert (result.report.inputs, result.ops()["Placeholder"], result.ops()["Mul"]) == (["gain", "x"], 1, 2)
    other = re.search(r"Did you mean '([^']*)'", refusal(model, outputs="hidden", signature="serve"))[1]
    assert other != hidden
    assert hidden in refusal(model, outputs=other)


def test_a_tapped_tensor_and_an_input_get_the_keys_that_are_asked_for(model):
    hidden, weights = suggestion(model, "hidden"), np.float32([2, 3])
    folder = resaved(model, inputs="rows=x", outputs=f"embedding={hidden},y=z")
    assert_serves(folder, {"rows": X}, {"embedding": X * weights, "y": -X})
    folder = resaved(model, inputs=f"code={hidden},x,gain", outputs="y")
    assert_serves(folder, {"code": X, "x": X, "gain": np.float32(2)}, {"y": 2 * X})


def test_keys_name_the_nodes_of_a_graph_file(net):
    tf.math.top_k(net.input(1, 2, value=X), 1, name="top")
    result = frozen(net.save(), inputs="rows=x", outputs="best=top:1,top", verify=True)
    assert (result.report.inputs, result.report.outputs) == (["rows"], ["best", "top"])
    graphs.assert_close([np.int32([[0]])], result.run("best", feeds={"rows:0": X}))


@pytest.mark.parametrize(
    ("outputs", "named"),
    [
        ("a=y,a=z", "'a'"),
        ("z=y,z", "'z'"),
        ("x=y", "'x'"),
        ("a b=y", "a b"),
        ("=y", "key"),
        ("a=nope", "nope"),
        ("a=y:3", "y:3"),
    ],
)
def test_a_key_that_cannot_be_given_is_refused(model, outputs, named):
    assert named in refusal(model, outputs=outputs)


@pytest.mark.parametrize(
    "options",
    [{"input_shape": ["x:3,-1"]}, {"transforms": 'strip_unused_nodes(shape="3,2") optimize_for_inference'}],
    ids=["input_shape", "strip_unused_nodes"],
)
def test_a_pinned_shape_folds_and_reaches_every_signature(model, options):
    assert "Shape" not in frozen(model, **options).ops()
    for signature in meta_graph(resaved(model, **options)).signature_def.values():
        assert [shape_of(signature.inputs["x"]), *map(shape_of, signature.outputs.values())] == [[3, 2]] * 3


def test_a_shape_is_pinned_where_the_graph_is_cut(net):
    tf.exp(tf.tanh(net.input(None, None), name="hidden"), name="y")
    result = frozen(net.save(), inputs="hidden", input_shape=["hidden:0:-1,5"], verify=True)
    assert graphs.load(result.graph).get_tensor_by_name("hidden:0").shape.as_list() == [None, 5]


@pytest.mark.parametrize(
    ("shape", "named"),
    [
        ("x:1,2,3", "[?,?]"),
        ("x:1,5", "product"),
        ("x", "input_shape"),
        ("x:1,two", "two"),
        ("ex:1,4", "ex"),
        ("product:1,3", "--inputs"),
    ],
)
def test_a_shape_that_contradicts_the_model_is_refused(net, shape, named):
    tf.matmul(net.input(None, None), net.weights(4, 3), name="product")
    assert named in refusal(net.save(), input_shape=[shape]).replace("-1", "?")


def repeat(step, start):
    return tf.while_loop(lambda i, _: i < 3, lambda i, x: (i + 1, step(x)), [0, start])[1]


NEEDS_FOUR_COLUMNS = {
    "loop variable": lambda x, layer, flag: repeat(layer, x),
    "loop invariant": lambda x, layer, flag: repeat(lambda total: total + tf.reduce_sum(layer(x)), 0.0),
    "list item": lambda x, layer, flag: tf.map_fn(lambda row: layer(row[None]), x),
    "after a loop": lambda x, layer, flag: layer(repeat(tf.tanh, x)),
    "branch": lambda x, layer, flag: tf.cond(flag, lambda: layer(x), lambda: x),
    "branch in a loop": lambda x, layer, flag: repeat(lambda y: tf.cond(flag, lambda: layer(y), lambda: y), x),
}


@pytest.mark.parametrize("place", NEEDS_FOUR_COLUMNS)
def test_a_shape_that_contradicts_a_function_is_refused(tmp_path, place):
    (module := tf.Module()).w = tf.Variable(np.eye(4, dtype=np.float32))

    def serve(x, flag):
        return {"y": NEEDS_FOUR_COLUMNS[place](x, lambda y: tf.matmul(y, module.w, name="product"), flag)}

    module.serve = tf.function(serve, [tf.TensorSpec([None, None]), tf.TensorSpec([], tf.bool)], autograph=False)
    tf.saved_model.save(module, str(saved := tmp_path / "saved"), module.serve)
    assert re.search(r"contradicts the model at node '\S*product'", refusal(saved, input_shape=["x:2,5"]))
    assert frozen(saved, input_shape=["x:2,4"], verify=True).report.verification.status == "passed"


def test_a_shape_that_contradicts_a_v1_loop_is_refused(net):
    x, kernel = net.input(None, None), net.weights(4, 4)
    with switch_and_merge():
        tf.identity(repeat(lambda y: tf.ensure_shape(tf.matmul(y, kernel, name="product"), x.shape), x), name="y")
    assert "product" in refusal(net.save(), input_shape=["x:2,5"])
    assert frozen(net.save(), input_shape=["x:2,4"], verify=True).report.verification.status == "passed"


GUARDED = {
    "least size": lambda x: tf.cond(tf.reduce_min(tf.shape(x)) > 1, lambda: x[1], lambda: x[0]),
    "by the data": lambda x: tf.cond(tf.reduce_max(x) > 5, lambda: x[1], lambda: x[0]),
    "decoder": lambda x: tf.while_loop(
        lambda i, total: (i < tf.shape(x)[0]) & (tf.reduce_sum(total) < 100),
        lambda i, total: (i + 1, total + x[i]),
        (1, x[0]),
    )[1],
}


@pytest.mark.parametrize(("guard", "is_v1"), [*((guard, False) for guard in GUARDED), ("least size", True)])
def test_a_row_that_a_test_guards_need_not_exist(net, guard, is_v1):
    with switch_and_merge() if is_v1 else contextlib.nullcontext():
        tf.identity(GUARDED[guard](net.input(None, 3)), name="y")
    assert frozen(net.save(), input_shape=["x:1,3"], verify=True).report.verification.status == "passed"


@pytest.mark.parametrize("guard", ["branch", "loop"])
def test_a_function_that_the_shape_rules_out_is_no_contradiction(net, guard):
    x, kernel = net.input(None, None), net.weights(4, 3)

    def is_wide(y):
        return tf.equal(tf.shape(y)[1], 4)

    if guard == "branch":
        y = tf.cond(is_wide(x), lambda: x @ kernel, lambda: -x)
    else:
        [y] = tf.while_loop(is_wide, lambda y: [y @ kernel], [x], [x.shape])
    tf.identity(y, name="y")
    result = frozen(net.save(), input_shape=["x:2,5"], verify=True)
    assert result.report.verification.status == "passed"
    assert graphs.load(result.graph).get_tensor_by_name("x:0").shape == [2, 5]


@pytest.mark.parametrize("transforms", ["optimize_for_inference", "strip_unused_nodes"])
def test_a_cut_keeps_the_static_shape_that_the_graph_needs(net, transforms):
    hidden = tf.tanh(net.input(1, 2), name="hidden")
    tf.identity(tf.parallel_stack([hidden, -hidden]), name="y")
    transform_file(net.save(), net.folder / "out.pb", inputs="hidden", outputs="y", transforms=transforms)
    assert graphs.load(graphs.read(net.folder / "out.pb")).get_tensor_by_name("hidden:0").shape == [1, 2]


def test_summarize_graph_does_not_offer_saved_variables_as_inputs(model):
    assert re.search(r"--input_layer=(\S*)", command("summarize_graph", in_graph=model).stdout)[1] == "gain,x"


def test_a_cut_after_a_lookup_leaves_no_need_for_the_words(tmp_path):
    (module := tf.Module()).table = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(["a"], [1]), 0)

    def serve(words):
        ids = tf.reshape(module.table.lookup(words), [-1], name="numbers")
        return {"y": tf.gather([10.0, 20.0], ids)}

    module.serve = tf.function(serve, [tf.TensorSpec([None], tf.string)], autograph=False)
    tf.saved_model.save(module, str(saved := tmp_path / "saved"), module.serve)
    [numbers] = (node.name for node in load(saved).nodes(op="Reshape"))
    served = resaved(saved, inputs=f"ids={numbers}")
    assert list(meta_graph(served).signature_def["serving_default"].inputs) == ["ids"]
    assert_serves(served, {"ids": np.int32([1, 0])}, {"y": np.float32([20, 10])})
