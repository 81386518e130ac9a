"""Joining two models, which may use the same names for everything."""

import numpy as np
import pytest
import tensorflow as tf

from graph_transforms import load
from models import saving
from support import graphs
from support.graphs import v1
from support.net import Net

X = np.arange(6, dtype=np.float32).reshape(2, 3) / 4


def built(function, *inputs, **options):
    """A model from the named float inputs to the dict that `function` returns."""
    with tf.Graph().as_default() as graph:
        outputs = function(*(v1.placeholder(tf.float32, [None, 3], name) for name in inputs))
        for name, tensor in outputs.items():
            tf.identity(tensor, name=name)
    return load(graph.as_graph_def(), outputs=list(outputs), **options)


def test_the_only_output_feeds_the_only_input_and_the_ends_keep_their_names(tmp_path):
    first, second = built(lambda x: {"y": x + 1}, "x"), built(lambda x: {"y": x * x}, "x")
    joined = first.connect(second)
    assert joined.save(tmp_path / "joined.pb").verification.status == "passed"
    np.testing.assert_array_equal(
        graphs.evaluate(graphs.read(tmp_path / "joined.pb"), ["y"], {"x:0": X})[0], (X + 1) ** 2
    )
    np.testing.assert_array_equal(first.run(X)["y"], X + 1)
    np.testing.assert_array_equal(joined.connect(joined).run(X)["y"], ((X + 1) ** 2 + 1) ** 2)


def test_ends_that_are_left_over_stay(tmp_path):
    first = built(lambda x: {"a": x + 1, "b": x + 2}, "x")
    second = built(lambda a, x: {"c": a * x}, "a", "x")
    first.connect(second).save(tmp_path / "by_key", output_format="saved_model")
    saving.assert_serves(tmp_path / "by_key", {"x": X, "x_1": -X}, {"b": X + 2, "c": (X + 1) * -X})
    first.connect(second, {"a": "b", "x": "b"}).save(tmp_path / "named", output_format="saved_model")
    saving.assert_serves(tmp_path / "named", {"x": X}, {"a": X + 1, "c": (X + 2) ** 2})


def test_functions_and_loop_frames_of_one_name_stay_apart(tmp_path):
    def looping(step):
        def build(x):
            functional = tf.while_loop(lambda i, _: i < 2, lambda i, h: (i + 1, step(h)), (0, x))[1]
            return {"y": Net(tmp_path).loop(step, functional)}

        graph = built(build, "x").to_graph_def()
        (loop,) = (node for node in graph.node if "While" in node.op)
        for function in graph.library.function:
            role = "body" if function.signature.name == loop.attr["body"].func.name else "cond"
            function.signature.name = loop.attr[role].func.name = role
        return load(graph, outputs="y")

    joined = looping(lambda h: h + 1).connect(looping(lambda h: h * 2))
    np.testing.assert_array_equal(graphs.evaluate(joined.to_graph_def(), ["y"], {"x:0": X})[0], (X + 5) * 32)


@pytest.mark.parametrize("shared_name", ["table", None])
def test_tables_and_assets_of_one_name_stay_apart(tmp_path, shared_name):
    def translator(folder, pairs):
        folder.mkdir()
        (folder / "words.txt").write_text("".join(f"{word}\t{meaning}\n" for word, meaning in pairs.items()))
        with tf.Graph().as_default():
            net = Net(folder)
            table = tf.raw_ops.HashTableV2(
                key_dtype=tf.string, value_dtype=tf.string, shared_name=shared_name, use_node_name_sharing=True
            )
            path = tf.constant(str(folder / "words.txt"))
            fill = tf.raw_ops.InitializeTableFromTextFileV2(
                table_handle=table, filename=path, key_index=0, value_index=1
            )
            v1.add_to_collection(v1.GraphKeys.TABLE_INITIALIZERS, fill)
            words = net.input(None, dtype=tf.string.as_numpy_dtype, value=["one"])
            y = tf.raw_ops.LookupTableFindV2(table_handle=table, keys=words, default_value="?")
            return load(saving.v1_saved_model(net, y, main_op=fill, assets_collection=[path]).path)

    joined = translator(tmp_path / "a", {"one": "eins"}).connect(translator(tmp_path / "b", {"eins": "un", "one": "!"}))
    joined.transform("optimize_for_inference")
    assert joined.save(tmp_path / "joined", output_format="saved_model").verification.status == "passed"
    for folder in "ab":
        (tmp_path / folder).rename(tmp_path / f"{folder}_moved")
    saving.assert_serves(tmp_path / "joined", {"x": [b"one", b"two"]}, {"y": np.array([b"un", b"?"], object)})


def test_an_input_with_a_default_can_still_be_fed():
    second = built(lambda x: {"y": x * v1.placeholder_with_default(2.0, [], "gain")}, "x")
    joined = built(lambda x: {"y": x + 1}, "x").connect(second)
    joined.transform("optimize_for_inference")
    np.testing.assert_array_equal(joined.run({"x": X, "gain": 3})["y"], (X + 1) * 3)


def test_what_does_not_fit_is_refused():
    second = built(lambda p, q: {"y": p + q}, "p", "q")
    for message, outputs, links in [
        (r"outputs \(y\) feeds which of the inputs \(p, q\)", lambda x: {"y": x}, None),
        ("no output 'z' to connect; there are: y", lambda x: {"y": x}, {"p": "z"}),
        ("it is int32, not float", lambda x: {"p": tf.cast(x, tf.int32)}, None),
        (r"of shape \[\?,2\], not \[\?,3\]", lambda x: {"p": x[:, :2]}, None),
    ]:
        with pytest.raises(ValueError, match=message):
            built(outputs, "x").connect(second, links)


def test_a_wrong_edit_to_a_part_is_found():
    first = built(lambda x: {"y": tf.tanh(x)}, "x")
    first.bypass(first.nodes(op="Tanh")[0])
    with pytest.raises(RuntimeError, match="verification failed after your edits"):
        first.connect(first)
    np.testing.assert_array_equal(first.connect(first, verify=False).run(X)["y"], X)


def test_both_tables_are_still_filled_after_the_result_is_read_again(tmp_path):
    def with_table(name, keys, values):
        (module := tf.Module()).table = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(keys, values), 0)
        serve = tf.function(lambda x: {"y": module.table.lookup(x)}, [tf.TensorSpec([None], tf.int32)], autograph=False)
        tf.saved_model.save(module, str(tmp_path / name), serve)
        return load(tmp_path / name)

    with tf.__internal__.eager_context.eager_mode():
        joined = with_table("first", [1, 2], [5, 6]).connect(with_table("second", [5, 6], [50, 60]))
    joined.save(tmp_path / "joined.pb")
    [found] = load(saving.resaved(tmp_path / "joined.pb")).run(np.int32([2, 1])).values()
    np.testing.assert_array_equal(found, [60, 50])
