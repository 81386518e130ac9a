"""Loading a model, looking inside, running it, and saving it."""

import gc
import json
import logging
import os
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf

import graph_transforms
from graph_transforms import load
from models import saving
from support import graphs
from support.commands import python
from support.graphs import v1

DIGITS = Path(__file__).parents[2] / "examples/digits.pb"
IMAGES = np.random.RandomState(0).rand(3, 8, 8, 1).astype(np.float32)


def dense(net):
    """y = relu(x @ w) * 2, loaded from a GraphDef."""
    tf.raw_ops.Mul(x=tf.nn.relu(net.dense(net.input(None, 3)), name="relu"), y=2.0, name="y")
    return load(v1.get_default_graph().as_graph_def())


def trained(net):
    return saving.v1_saved_model(net, tf.nn.relu(net.input(None, 3) @ saving.variable(3, 4), name="relu"))


def test_nodes_are_found_by_name_pattern_and_op():
    model = load(DIGITS)
    convolutions = model.nodes(op="Conv2D")
    assert [node.name for node in convolutions] == ["conv1/Conv2D", "conv2/Conv2D"]
    assert model.nodes("conv?/Conv*") == model.nodes(re.compile(r"conv\d/Conv2D")) == convolutions
    assert len(model.nodes("conv1/*", op=["Relu", "Conv2D"])) == 2
    assert {model.node("pool"), model.tensor("pool:0").node} == {model.node("pool")}
    assert len(model.nodes()) == len(graphs.read(DIGITS).node)
    with pytest.raises(RuntimeError, match="Did you mean 'pool'"):
        model.node("poool")
    with pytest.raises(ValueError, match="has no output 1"):
        model.tensor("pool:1")


def test_a_node_tells_its_edges_types_shapes_and_attributes():
    model = load(DIGITS)
    conv = model.node("conv1/Conv2D")
    image, kernel = conv.inputs
    assert model.inputs == (image,)
    assert (image.dtype, image.shape, image.value, image.uses) == ("float32", (None, 8, 8, 1), None, ((conv, 0),))
    assert conv.outputs[0].shape == (None, 8, 8, kernel.value.shape[-1])
    assert (conv.attrs["strides"], conv.attrs["padding"], conv.attrs["T"]) == ([1, 1, 1, 1], "SAME", "float32")
    assert image.node.attrs["shape"] == (None, 8, 8, 1)
    stored = graphs.node(graphs.read(DIGITS), kernel.node.inputs[0].name).attr["value"].tensor
    np.testing.assert_array_equal(kernel.value, tf.make_ndarray(stored))
    assert repr(image) == "<Tensor 'image' float32 (None, 8, 8, 1)>"


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float64", "int8", "uint64", "bool", "complex64", "string"])
@pytest.mark.parametrize("shape", [(), (0, 2), (2, 3)], ids=str)
def test_values_of_every_type_are_read_and_set(net, dtype, shape):
    numpy_type = tf.as_dtype(dtype).as_numpy_dtype
    old, new = (np.full(shape, b"a\0" * n if dtype == "string" else n, numpy_type) for n in (0, 1))
    tf.identity(tf.constant(old, dtype, name="c"), name="y")
    model = load(net.save())
    assert model.tensor("c").dtype == dtype
    np.testing.assert_array_equal(model.tensor("y").value, old, strict=True)
    model.set_value(model.tensor("y"), new)
    np.testing.assert_array_equal(graphs.evaluate(model.to_graph_def(), ["y"], {})[0], new)


def test_a_view_is_read_only_and_outlives_its_model_and_its_file(net):
    expected = net.random(300, 300)
    tf.identity(tf.constant(expected, name="w"))
    path = net.save()
    model = load(path)
    view = model.tensor("w").value
    assert np.shares_memory(view, model.tensor("w").value)
    with pytest.raises(ValueError, match="WRITEABLE"):
        view.flags.writeable = True
    path.write_bytes(b"")
    np.testing.assert_array_equal(model.tensor("w").value, expected)
    model.set_value(model.node("w"), np.zeros_like(expected))
    del model
    gc.collect()
    np.testing.assert_array_equal(view, expected)


def test_a_fed_constant_has_no_value(net):
    tf.identity(net.weights(2), name="y")
    assert load(net.save(), inputs="w", outputs="y").tensor("y").value is None


def test_it_runs_on_arrays():
    model = load(DIGITS)
    expected = graphs.evaluate(graphs.read(DIGITS), ["probabilities", "pool"], {"image:0": IMAGES})
    graphs.assert_close(expected[:1], model.run(IMAGES.tolist()).values())
    found = model.run({"image": IMAGES}, ["probabilities", model.node("pool")])
    assert list(found) == ["probabilities", "pool"]
    graphs.assert_close(expected, found.values())
    graphs.assert_close(expected[:1], model.run({"pool": expected[1]}).values())
    with pytest.raises(ValueError, match=r"has the shape \[8,8,1\], but the model takes \[\?,8,8,1\]"):
        model.run(IMAGES[0])
    with pytest.raises(ValueError, match="feed a value for placeholder tensor 'image'"):
        model.run()


@pytest.mark.parametrize("output_format", ["graph_def", "saved_model"])
def test_load_transform_and_save_give_what_transform_file_gives(net, output_format):
    source, ours, theirs = trained(net).path, net.folder / "ours", net.folder / "theirs"
    model = load(source)
    assert [step.name for step in model.transform("optimize_for_inference").steps] == ["optimize_for_inference"]
    report = model.save(ours, output_format=output_format, report=net.folder / "report.json")
    expected = graph_transforms.transform_file(source, theirs, output_format=output_format)
    assert report.verification.status == "passed"
    assert (report.before, report.after, report.outputs) == (expected.before, expected.after, expected.outputs)
    assert json.loads((net.folder / "report.json").read_text())["steps"][0]["name"] == "optimize_for_inference"
    files = [path / "saved_model.pb" if path.is_dir() else path for path in (ours, theirs)]
    assert files[0].read_bytes() == files[1].read_bytes()


def test_a_model_stays_open_after_saving_and_keeps_its_signatures(net):
    x = net.input(None, 3)
    y = x @ saving.variable(3, 4)
    signatures = {
        "serving_default": saving.signature({"x": x}, {"y": y}),
        "other": saving.signature({"x": x}, {"z": -y}),
    }
    saved = saving.v1_saved_model(net, y, signatures)
    model, feeds = load(saved.path), {"x": saved.feeds["x:0"]}
    assert list(model.run(feeds)) == ["y"]
    model.save(net.folder / "first.pb")
    model.save(net.folder / "second", output_format="saved_model")
    saving.assert_serves(net.folder / "second", feeds, {"z": -saved.expected}, "other")
    with pytest.raises(ValueError, match="would destroy the input"):
        model.save(saved.path, output_format="saved_model")


def test_a_model_outlives_the_folder_that_it_came_from(net, monkeypatch):
    saved = trained(net)
    monkeypatch.chdir(net.folder)
    model = load("saved")
    shutil.rmtree(saved.path)
    os.chdir(net.folder.parent)
    model.transform("optimize_for_inference")
    assert model.save(net.folder / "out", output_format="saved_model").verification.status == "passed"
    saving.assert_serves(net.folder / "out", {"x": saved.feeds["x:0"]}, {"y": saved.expected})


def test_a_wrong_edit_is_not_saved_unless_it_is_meant(net):
    model, out = dense(net), net.folder / "out.pb"
    model.transform("sort_by_execution_order")
    model.bypass(model.node("relu"))
    with pytest.raises(RuntimeError, match=r"after your edits: output 'y' is off by .*accept_changes\(\)"):
        model.save(out)
    assert not out.exists()
    assert model.save(out, verify=False).verification is None
    model.accept_changes()
    assert any("on purpose" in note for note in model.save(out).notes)


def test_new_weights_are_not_compared_but_the_changes_around_them_are(net):
    model, out = dense(net), net.folder / "out.pb"
    model.set_value(model.node("w"), np.ones((3, 4)))
    assert model.save(out).verification is None
    np.testing.assert_array_equal(graphs.evaluate(graphs.read(out), ["y"], {"x:0": [[1, 2, 3]]})[0], [[12] * 4])

    model.rename(model.node("y"), "renamed")
    model.transform("optimize_for_inference")
    model.rename(model.node("renamed"), "again")
    assert model.save(out).verification.status == "passed"

    model.transform("rename_op(old_op_name=Relu, new_op_name=Tanh)")
    model.set_value(model.node("w"), net.random(3, 4))
    with pytest.raises(RuntimeError, match="verification failed after rename_op"):
        model.save(out)


def test_a_model_that_cannot_be_verified_is_saved_with_a_warning(net, caplog):
    model = dense(net)
    model.transform("rename_op(old_op_name=Relu, new_op_name=NotAnOp)")
    model.accept_changes()
    with caplog.at_level(logging.WARNING):
        assert model.save(net.folder / "out.pb").verification.status == "not_verified"
    assert "not verified" in caplog.text


def test_a_failed_list_of_transforms_leaves_the_model_and_its_handles_as_they_were():
    model = load(DIGITS)
    before, norm = model.to_graph_def(), model.node("conv1/batch_norm/FusedBatchNormV3")
    with pytest.raises((ValueError, RuntimeError), match="rename_node"):
        model.transform("optimize_for_inference", "rename_node(old_node_name=pool, new_node_name=image)")
    assert model.to_graph_def() == before
    assert norm.op == "FusedBatchNormV3"


def test_a_quantized_model_is_verified_on_its_calibration_inputs(tmp_path):
    model = load(DIGITS)
    images = np.load(DIGITS.with_name("digits_test.npz"))["image"][:32]
    model.transform("optimize_for_inference", "quantize_nodes", calibration_inputs={"image": images})
    assert model.nodes(op="QuantizedConv2D")
    verification = model.save(tmp_path / "out.pb").verification
    assert (verification.status, verification.tolerance) == ("passed", 0.25)


def test_other_outputs_can_be_chosen(net):
    model, feeds = load(trained(net).path), {"x": net.feeds["x:0"]}
    (product,) = model.nodes(op="MatMul")
    expected = model.run(feeds, product)[product.name]
    with pytest.raises(ValueError, match="already a node named 'x'"):
        model.set_outputs(x=product)
    model.set_outputs(y=product)
    assert not model.nodes(op="Relu")
    model.transform("optimize_for_inference")
    assert model.save(net.folder / "out", output_format="saved_model").verification.status == "passed"
    saving.assert_serves(net.folder / "out", feeds, {"y": expected})


def test_it_shows_itself_in_a_notebook_with_names_as_text():
    graph = graphs.read(DIGITS)
    graph.node[-1].name = "<script>x</script>"
    page = load(graph)._repr_html_()
    assert "<script>" not in page
    for part in "&lt;script&gt;x", "(None, 8, 8, 1)", "FusedBatchNormV3", "Largest weights", "Netron":
        assert part in page


@pytest.mark.parametrize("source", [None, 3, b"", "", v1.NodeDef()], ids=repr)
def test_what_is_no_model_is_refused(source):
    with pytest.raises(ValueError, match="in_graph"):
        load(source)


def test_it_needs_no_tensorflow_package():
    code = "import sys, graph_transforms as g; m = g.load(sys.argv[1]); m.add('Relu', m.inputs[0]).outputs[0].shape"
    python(f"{code}; assert 'tensorflow' not in sys.modules", DIGITS)
