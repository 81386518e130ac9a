"""What a result may replace, and what ships with it."""

import shutil

import numpy as np
import pytest
import tensorflow as tf

from graph_transforms import export, load, transform_file
from models import saving
from support import graphs
from support.commands import command
from support.graphs import v1

WARM_UP = "assets.extra/tf_serving_warmup_requests"


@pytest.fixture
def model(net):
    x = net.input(1, 2)
    y = x * saving.variable(2)
    signatures = {key: saving.signature({"x": x}, {"y": y, "z": -y}) for key in ("serving_default", "other")}
    return saving.v1_saved_model(net, y, signatures).path


@pytest.fixture
def with_vocabulary(net):
    words = put(net.folder / "private/words.txt", "cat\ndog\n")
    table = tf.lookup.StaticHashTable(tf.lookup.TextFileInitializer(str(words), tf.string, -2, tf.int64, -1), -1)
    x = v1.placeholder(tf.string, [None], "x")
    net.feeds[x.name] = ["dog", "emu"]
    assets = v1.get_collection(v1.GraphKeys.ASSET_FILEPATHS)
    return saving.v1_saved_model(net, table.lookup(x), assets_collection=assets, main_op=v1.tables_initializer()).path


def put(path, text="mine"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def contents(folder):
    return {file.relative_to(folder): file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def save(model, out, **options):
    return transform_file(model, out, output_format="saved_model", verify=False, **options)


@pytest.mark.parametrize(
    ("name", "advice"), [("m.tflite", "TFLiteConverter"), ("m.ONNX", "tf2onnx"), ("m.keras", "TFSM"), ("m.h5/", "TFSM")]
)
@pytest.mark.parametrize("output_format", ["graph_def", "saved_model"])
def test_the_name_of_another_format_is_refused(model, name, advice, output_format):
    with pytest.raises(ValueError, match=advice):
        transform_file(model, f"{model.parent}/{name}", output_format=output_format)


@pytest.mark.parametrize(("source", "out"), [("saved", "saved"), ("saved/saved_model.pb", "link"), ("link", "saved/.")])
def test_a_saved_model_is_not_written_onto_itself(model, source, out):
    (model.parent / "link").symlink_to(model)
    before = contents(model)
    with pytest.raises(ValueError, match="destroy the input"):
        save(model.parent / source, f"{model.parent}/{out}")
    assert contents(model) == before


@pytest.mark.parametrize("name", ["notes.md", "variables/notes.md", "assets/logo.svg", "debug/log", WARM_UP])
@pytest.mark.parametrize("batch", [False, True])
def test_a_file_that_is_not_the_old_models_is_not_deleted(model, name, batch):
    out = model.parent / "results/saved"
    save(model, out)
    put(out / name)
    before = contents(out)
    if batch:
        (result,) = export(model, out.parent, output_format="saved_model", verify=False).failed
        assert name in result.error
    else:
        with pytest.raises(ValueError, match=name):
            save(model, out)
    assert contents(out) == before


def test_the_assets_of_the_old_model_go_with_it(net, with_vocabulary):
    tf.negative(net.input(2, name="other"), name="negated")
    save(net.save(), with_vocabulary, outputs="negated")
    assert not (with_vocabulary / "assets").exists()


@pytest.mark.parametrize("transforms", ["optimize_for_inference", "remove_device"])
def test_the_path_that_an_asset_had_does_not_ship(with_vocabulary, transforms):
    out = saving.resaved(with_vocabulary, transforms=transforms)
    saving.assert_serves(out, {"x": ["dog", "emu"]}, {"y": np.array([1, -1])})
    assert not any(b"private" in data for data in contents(out).values())


def test_the_recipe_drops_the_paths_of_source_files(net):
    net.input(2)
    module = b"ML\xefR\0main\0/home/private/train.py\0jit(f)\0"
    graph = v1.get_default_graph().as_graph_def()
    call = graph.node.add(name="y", op="XlaCallModule", input=["x"])
    call.attr["module"].s = module
    for types in "Tin", "Tout":
        call.attr[types].list.type.append(tf.float32.as_datatype_enum)
    graph.debug_info.files.append("/home/private/build.py")
    (net.folder / "traced.pb").write_bytes(graph.SerializeToString())
    result = saving.frozen(net.folder / "traced.pb", verify=False).graph
    assert b"private" not in result.SerializeToString()
    assert graphs.node(result, "y").attr["module"].s == module.replace(b"/home/private/train", b"_" * 19)


def field(number, payload):
    return bytes([number << 3 | 2, len(payload)]) + payload


def predict_log(signature, key=b"x", output=b"y"):
    return field(6, field(1, field(1, field(3, signature)) + field(2, field(1, key)) + field(3, output)))


def test_warm_up_requests_that_the_result_cannot_answer_are_left_out(model):
    kept = [predict_log(b""), predict_log(b"serving_default")]
    multi_inference = field(4, field(1, field(1, field(1, field(3, b"other")))))
    stale = [predict_log(b"other"), predict_log(b"", key=b"w"), predict_log(b"", output=b"z"), multi_inference]
    with tf.io.TFRecordWriter(str(put(model / WARM_UP))) as writer:
        for record in kept[0], *stale, kept[1]:
            writer.write(record)
    report = save(model, model.parent / "out", signature="serving_default", outputs="y")
    assert list(v1.io.tf_record_iterator(str(model.parent / "out" / WARM_UP))) == kept
    assert any("left out 4" in note for note in report.notes)


def test_linked_extra_assets_are_copied(model):
    put(model / "labels/en.txt")
    (model / "assets.extra").mkdir()
    (model / "assets.extra/one").symlink_to("../labels/en.txt")
    (model / "assets.extra/all").symlink_to(model / "labels")
    out = saving.resaved(model)
    shutil.rmtree(model)
    assert (out / "assets.extra/one").read_text() == (out / "assets.extra/all/en.txt").read_text() == "mine"


@pytest.mark.parametrize("target", ["../../private.txt", "missing", "."])
def test_an_extra_asset_that_leads_elsewhere_is_refused(model, target):
    put(model.parent / "private.txt")
    (model / "assets.extra").mkdir()
    (model / "assets.extra/link").symlink_to(target)
    assert "assets.extra/link" in saving.refusal(model, output_format="saved_model")


def test_the_fingerprint_tells_results_apart_and_is_the_same_each_time(model):
    first, again, other = (
        saving.resaved(model, "1"),
        saving.resaved(model, "2"),
        saving.resaved(model, "3", outputs="z"),
    )
    assert contents(first) == contents(again)
    prints = [tf.saved_model.experimental.read_fingerprint(str(folder)).singleprint() for folder in (first, other)]
    assert prints[0] != prints[1]


def test_text_output_warns_of_fields_that_it_cannot_hold(net):
    tf.negative(net.input(2), name="y")
    path, options = net.save(), {"output_as_text": True, "transforms": "remove_device"}
    assert transform_file(path, net.folder / "out.pbtxt", **options).warnings == []
    path.write_bytes(path.read_bytes() + field(15, b"later"))
    assert "lacks fields" in transform_file(path, net.folder / "out.pbtxt", **options).warnings[0]


def test_strip_pruning_vars_replaces_a_link_in_the_temporary_folder(model):
    victim, link = put(model.parent / "thesis.txt"), model.parent / "pruning_stripped.pb"
    link.symlink_to(victim)
    flags = {"checkpoint_dir": model, "output_node_names": "y"}
    assert command("strip_pruning_vars", environment={"TMPDIR": str(model.parent)}, **flags).returncode == 0
    assert victim.read_text() == "mine"
    assert graphs.node(graphs.read(link), "y")


@pytest.mark.parametrize("name", ["checkpoint", "model.ckpt-7.index", "model.ckpt-7.data-00000-of-00001"])
@pytest.mark.parametrize("source", ["", "model.ckpt-7"], ids=["folder", "prefix"])
def test_no_file_of_a_checkpoint_is_written_over(net, source, name):
    folder = saving.checkpoint(net, net.input(1, 2) * saving.variable(2)).path
    before = (folder / name).read_bytes()
    for write in load(folder / source).save, lambda out: transform_file(folder / source, out):
        with pytest.raises(ValueError, match="would destroy the input"):
            write(folder / name)
    assert (folder / name).read_bytes() == before


@pytest.mark.parametrize("option", ["verify_inputs", "calibration_inputs"])
def test_a_file_that_an_option_names_is_not_written_over(net, model, option):
    np.savez(inputs := net.folder / "inputs.npz", x=np.ones((1, 2)))
    with pytest.raises(ValueError, match="would destroy the input"):
        transform_file(model, inputs, **{option: inputs})
    assert np.load(inputs)["x"].shape == (1, 2)


@pytest.mark.parametrize("name", ["", "saved_model.pb"])
def test_a_result_among_the_extra_assets_of_its_input_is_refused(model, name):
    put(model / "assets.extra/notes")
    with pytest.raises(ValueError, match="the input's own files"):
        transform_file(model / name, model / "assets.extra/result", output_format="saved_model")


def test_a_file_that_a_graph_def_only_names_is_said_to_be_left_out(net, with_vocabulary):
    transform_file(with_vocabulary, graph := net.folder / "graph.pb")
    report = transform_file(graph, net.folder / "served", output_format="saved_model")
    assert any("is not copied into the SavedModel" in warning for warning in report.warnings)


def test_models_that_differ_only_in_an_asset_are_not_equal(net, with_vocabulary):
    other = shutil.copytree(with_vocabulary, net.folder / "other")
    assert command("compare_graphs", other, with_vocabulary).returncode == 0
    put(other / "assets/words.txt", "dog\ncat\n")
    assert "Asset 'words.txt'" in command("compare_graphs", other, with_vocabulary).stdout
