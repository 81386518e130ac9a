"""Signatures and tags choose what is kept, and name it, in a GraphDef and in a SavedModel."""

import numpy as np
import pytest
import tensorflow as tf

from graph_transforms import transform_file
from models import saving
from models.saving import assert_serves, frozen, meta_graph, refusal, resaved, signature, v1_saved_model, variable
from support import graphs
from support.graphs import v1

X = np.float32([[1, -2]])


@pytest.fixture
def several(tmp_path):
    """Three signatures that share a variable and some keys."""
    module = tf.Module()
    module.w = tf.Variable([2.0, 3.0])
    functions = {
        "serving_default": lambda x: {"y": x * module.w, "total": tf.reduce_sum(x)},
        "shift": lambda x: {"y": x + module.w},
        "echo": lambda x: {"x": x, "weights": tf.identity(module.w)},
    }
    spec = tf.TensorSpec([None, 2], name="x")
    signatures = {key: tf.function(f, autograph=False).get_concrete_function(spec) for key, f in functions.items()}
    tf.saved_model.save(module, str(tmp_path / "saved"), signatures)
    return tmp_path / "saved"


EXPECTED = {
    "serving_default": {"y": np.float32([[2, -6]]), "total": np.float32(-1)},
    "shift": {"y": np.float32([[3, 1]])},
    "echo": {"x": X, "weights": np.float32([2, 3])},
}


@pytest.mark.parametrize("key", [None, "shift"])
def test_a_graph_def_holds_one_signature_with_its_keys_as_names(several, key):
    result, expected = frozen(several, signature=key), EXPECTED[key or "serving_default"]
    assert (result.report.inputs, result.report.outputs) == (["x"], sorted(expected))
    assert result.ops()["Placeholder"] == 1
    assert not result.graph.library.function
    graphs.assert_close(expected.values(), result.run(*expected, feeds={"x:0": X}))


@pytest.mark.parametrize(
    "transforms", ["optimize_for_inference", "obfuscate_names", "strip_unused_nodes fold_constants"]
)
def test_a_saved_model_keeps_every_signature(several, transforms):
    folder = resaved(several, transforms=transforms)
    assert set(meta_graph(folder).signature_def) == set(EXPECTED)
    for key, expected in EXPECTED.items():
        assert_serves(folder, {"x": X}, expected, key)


def test_one_signature_or_some_of_its_outputs_can_be_chosen(several):
    assert list(meta_graph(resaved(several, signature="shift")).signature_def) == ["shift"]
    assert_serves(resaved(several, outputs="total"), {"x": X}, {"total": np.float32(-1)})
    assert frozen(several, outputs="total").lacks("Mul")


def test_an_unknown_signature_or_key_is_refused_with_the_choices(several):
    assert all(key in refusal(several, signature="nope") for key in ("nope", *EXPECTED))
    assert "totl" in refusal(several, outputs="totl")


def test_our_own_saved_model_can_be_read_again_and_replaced(several):
    folder = resaved(several)
    first = (folder / "saved_model.pb").read_bytes()
    assert (resaved(several) / "saved_model.pb").read_bytes() == first
    assert_serves(resaved(folder, several.name), {"x": X}, EXPECTED["shift"], "shift")


def test_the_only_signature_is_the_default_and_several_need_a_choice(net):
    x = net.input(1, 2)
    y = x * variable(2)
    saved = v1_saved_model(net, y, {"predict": signature({"x": x}, {"y": y})})
    saved.freeze(outputs=())
    assert meta_graph(resaved(saved.path)).signature_def["predict"].method_name == "custom/method"
    with saving.editing(saved.path) as meta:
        meta.signature_def["classify"].CopyFrom(meta.signature_def["predict"])
    assert all(word in refusal(saved.path) for word in ("--signature", "classify", "predict"))


def test_keys_take_their_names_from_other_nodes(net):
    a, b = net.input(2, name="a"), net.input(2, name="b")
    values, indices = tf.math.top_k(tf.subtract(a, b * variable(2, name="values"), name="indices"), 2)
    ends = signature({"b": a, "a": b}, {"values": values, "indices": indices, "same values": values})
    saved = v1_saved_model(net, [values, indices], {"serving_default": ends})
    feeds = {"b": net.feeds["a:0"], "a": net.feeds["b:0"]}
    found = frozen(saved.path).run("values", "indices", feeds={f"{key}:0": value for key, value in feeds.items()})
    graphs.assert_close(saved.expected, found)
    expected = dict(zip(["values", "indices", "same values"], [*saved.expected, saved.expected[0]], strict=True))
    assert_serves(resaved(saved.path), feeds, expected)


def test_one_signature_may_feed_what_another_computes(net):
    x = net.input(1, 2, value=X)
    code = tf.identity(x * 2.0)
    y = code + tf.constant(1.0)
    ends = {"serving_default": signature({"x": x}, {"y": y}), "decode": signature({"code": code}, {"y": y})}
    path = v1_saved_model(net, y, ends).path
    assert_serves(resaved(path), {"x": X}, {"y": X * 2 + 1})
    assert_serves(resaved(path), {"code": X}, {"y": X + 1}, "decode")
    assert frozen(path, signature="decode")["code"].op == "Placeholder"


def test_tags_choose_the_graph(net):
    x = net.input(1, 2, value=X)
    builder = v1.saved_model.Builder(str(path := net.folder / "saved"))
    with saving.trained(net) as session:
        builder.add_meta_graph_and_variables(session, ["train"], {"s": signature({"x": x}, {"y": x + 1})})
    builder.add_meta_graph(["serve", "gpu"], {"s": signature({"x": x}, {"y": x + 2})})
    builder.save()
    assert all(word in refusal(path) for word in ("--tags=train", "--tags=gpu,serve"))
    builder.add_meta_graph(["serve"], {"s": signature({"x": x}, {"y": x + 3})})
    builder.save()
    for tags, added in [("train", 1), (["gpu", "serve"], 2), ("serve,gpu", 2), ((), 3)]:
        graphs.assert_close([X + added], frozen(path, tags=tags).run(feeds={"x:0": X}))
    found = saving.served_by_v1(resaved(path, tags="serve,gpu"), {"x": X}, "s", ["serve", "gpu"])
    graphs.assert_close([X + 2], found.values())
    assert "tpu" in refusal(path, tags="tpu")


def test_sparse_inputs(net):
    ids = v1.sparse_placeholder(tf.float32, [None, 4], name="sparse")
    net.feeds[ids] = value = v1.SparseTensorValue(np.int64([[0, 1], [1, 3]]), np.float32([2, 3]), np.int64([2, 4]))
    y = tf.sparse.sparse_dense_matmul(ids, variable(4, 3))
    builder = v1.saved_model.Builder(str(path := net.folder / "saved"))
    with saving.trained(net) as session:
        builder.add_meta_graph_and_variables(session, ["serve"], {"s": signature({"ids": ids}, {"y": y})})
        expected = session.run(y, net.feeds)
    builder.save()

    parts = {f"ids/{part}:0": array for part, array in value._asdict().items()}
    graphs.assert_close([expected], frozen(path).run(feeds=parts))
    np.savez(net.folder / "inputs.npz", **parts)
    with graphs.session(tf.Graph()) as session:
        folder = resaved(path, verify_inputs=net.folder / "inputs.npz")
        ends = v1.saved_model.load(session, ["serve"], str(folder)).signature_def["s"]
        fed = v1.saved_model.get_tensor_from_tensor_info(ends.inputs["ids"])
        graphs.assert_close([expected], [session.run(ends.outputs["y"].name, {fed: value})])


def test_serialised_examples_as_an_estimator_takes_them(net):
    example = tf.train.Example()
    example.features.feature["age"].float_list.value.append(3)
    records = net.input(None, name="examples", dtype=tf.string, value=[example.SerializeToString()])
    saved = v1_saved_model(
        net, tf.io.parse_example(records, {"age": tf.io.FixedLenFeature([1], tf.float32)})["age"] * variable(1)
    )
    np.savez(net.folder / "inputs.npz", examples=np.array([example.SerializeToString()]))
    saved.freeze("optimize_for_inference", verify_inputs=net.folder / "inputs.npz")


def test_a_frozen_input_leaves_the_signature(net):
    saved = v1_saved_model(net, net.input(1, 2, value=X) * net.input(name="gain", value=2))
    assert_serves(resaved(saved.path, transforms="freeze_inputs(name=gain, value=2)"), {"x": X}, {"y": X * 2})


def test_a_graph_def_or_a_checkpoint_gets_a_signature(net):
    x = net.input(None, 2, value=X)
    tf.negative(x, name="negative")
    graph_def, saved = net.save(), saving.checkpoint(net, x * variable(2))
    assert_serves(resaved(graph_def), {"x": X}, {"negative": -X})
    assert_serves(resaved(saved.path, outputs="y"), {"x": X}, {"y": saved.expected})
    described = meta_graph(net.folder / "resaved").signature_def["serving_default"].outputs["y"]
    assert [dim.size for dim in described.tensor_shape.dim] == [-1, 2]
    assert "not a SavedModel" in refusal(graph_def, signature="serving_default")
    assert "not a SavedModel" in refusal(saved.path, tags="serve")


def test_writing_never_destroys_what_is_not_ours_to_replace(several):
    (notes := several.parent / "home/notes.txt").parent.mkdir()
    notes.write_text("mine")
    graph = (several / "saved_model.pb").read_bytes()
    for out, output_format in [
        (notes, "saved_model"),
        (notes.parent, "saved_model"),
        (notes.parent, "graph_def"),
        (several / "saved_model.pb", "graph_def"),
    ]:
        with pytest.raises(ValueError, match=out.name):
            transform_file(several, out, output_format=output_format)
    assert (notes.read_text(), (several / "saved_model.pb").read_bytes()) == ("mine", graph)


@pytest.mark.parametrize("kind", ["sparse", "ragged"])
def test_composite_tensors_of_tensorflow_2(tmp_path, kind):
    dense, w = tf.constant([[0.0, 2.0], [3.0, 0.0]]), tf.Variable(2.0)
    value = tf.sparse.from_dense(dense) if kind == "sparse" else tf.RaggedTensor.from_tensor(dense, lengths=[2, 1])
    scale = tf.function(lambda x: {"y": x.values * w})
    path = saving.v2_saved_model(tmp_path, lambda x: scale(x), tf.type_spec_from_value(value), w=w)
    keys = sorted(meta_graph(path).signature_def["serving_default"].inputs)
    feeds = dict(zip(keys, (part.numpy() for part in tf.nest.flatten(value, expand_composites=True)), strict=True))
    transform_file(path, tmp_path / "out", output_format="saved_model")
    assert_serves(tmp_path / "out", feeds, {"y": value.values * 2})


def test_an_input_that_no_output_needs_stays_in_the_signature(tmp_path):
    specs = (tf.TensorSpec([1, 2], name=name) for name in ("x", "unused"))
    path = saving.v2_saved_model(tmp_path, lambda x, unused: {"y": -x, "constant": tf.constant(1.0)}, *specs)
    for transforms in ("optimize_for_inference", "strip_unused_nodes fold_constants", "merge_duplicate_nodes"):
        assert_serves(resaved(path, transforms=transforms), {"x": X, "unused": X}, {"y": -X, "constant": np.float32(1)})


def test_a_saved_model_without_signatures_is_told_to_export_one(tmp_path):
    module = tf.Module()
    module.w = tf.Variable(1.0)
    tf.saved_model.save(module, str(tmp_path / "saved"))
    assert "signature" in refusal(tmp_path / "saved")


def test_what_we_write_can_be_wrapped_and_saved_again(several):
    module = tf.Module()
    module.inner = tf.saved_model.load(str(resaved(several)))
    serve = module.inner.signatures["shift"]
    path = saving.v2_saved_model(
        several.parent / "outer", lambda x: serve(x=x), tf.TensorSpec([1, 2], name="x"), m=module
    )
    assert_serves(resaved(path), {"x": X}, EXPECTED["shift"])
