"""A SavedModel is a graph for sessions and an object graph for tf.saved_model.load, over the same weights."""

import numpy as np
import pytest
import tensorflow as tf

from models import saving
from support import graphs

eager = tf.__internal__.eager_context.eager_mode
X = np.linspace(-1, 1, 1024, dtype=np.float32).reshape(2, 512)


def weights(*shape):
    return np.random.default_rng(shape).normal(0, 0.05, shape).astype(np.float32)


@pytest.fixture
def large(tmp_path):
    """Has a weight for variables/, one that the functions share with the graph, and one that they repeat."""
    with eager():
        state = {
            name: tf.Variable(weights(*shape)) for name, shape in {"a": (512, 600), "b": (600, 3), "c": [3]}.items()
        }

        def predict(x):
            return {"y": tf.tanh(x @ state["a"]) @ state["b"] + state["c"]}

        path = saving.v2_saved_model(tmp_path, predict, tf.TensorSpec([None, 512], name="x"), **state)
    return path, saving.served_by_v2(path, {"x": X})


def has_objects(folder):
    return saving.meta_graph(folder).HasField("object_graph_def")


def variable_count(folder):
    return [node.op for node in saving.meta_graph(folder).graph_def.node].count("VarHandleOp")


def test_large_weights_go_to_variables_and_the_result_is_an_input_again(large):
    path, expected = large
    for name in "once", "twice":
        path = saving.resaved(path, name)
        assert has_objects(path)
        assert variable_count(path) == 1
        assert (path / "saved_model.pb").stat().st_size < 2 * weights(600, 3).nbytes
        saving.assert_serves(path, {"x": X}, expected)
    graphs.assert_close([expected["y"]], saving.frozen(path).run("y", feeds={"x:0": X}))


def test_inline_weights_gives_one_plain_graph(large):
    path = saving.resaved(large[0], inline_weights=True)
    assert not has_objects(path)
    assert list((path / "variables").iterdir()) == []
    saving.assert_serves(path, {"x": X}, large[1])


def test_quantized_weights_stay_small_and_in_the_graph(net):
    x = net.input(1, 1100)
    path = saving.v1_saved_model(net, x @ saving.variable(1100, 1100)).path
    inline, moved = (
        saving.resaved(path, str(i), transforms="quantize_weights", inline_weights=i) for i in (True, False)
    )
    assert variable_count(moved) == 0
    assert sum(file.stat().st_size for file in moved.rglob("*.*")) < 1100 * 1100 * 1.1
    feeds = {"x": net.feeds[x.name]}
    saving.assert_serves(moved, feeds, saving.served_by_v1(inline, feeds))


def test_a_graph_with_a_v1_loop_has_variables_but_no_objects(net):
    x = net.input(2, 512)
    saved = saving.v1_saved_model(net, net.loop(tf.tanh, x @ saving.variable(512, 600)))
    path = saving.resaved(saved.path)
    assert (has_objects(path), variable_count(path)) == (False, 1)
    saving.assert_serves(path, {"x": net.feeds[x.name]}, {"y": saved.expected})


def test_equal_signatures_share_a_function_and_keys_need_not_be_identifiers(net):
    x = net.input(2)
    y = tf.tanh(x * saving.variable(2))
    ends = {"a": ({"x": x}, {"y": y}), "b": ({"x": x}, {"y": y}), "c": ({"the x:0": x}, {"b/y": y, "a": x, "again": y})}
    saved = saving.v1_saved_model(net, y, {key: saving.signature(*pair) for key, pair in ends.items()})
    path, value = saving.resaved(saved.path), net.feeds[x.name]
    assert len(saving.meta_graph(path).object_graph_def.concrete_functions) == 2
    saving.assert_serves(path, {"x": value}, {"y": saved.expected}, "b")
    saving.assert_serves(path, {"the x:0": value}, {"b/y": saved.expected, "a": value, "again": saved.expected}, "c")


def test_tables_are_filled_from_their_assets(tmp_path):
    (tmp_path / "words.txt").write_text("cat\ndog\n")
    with eager():
        from_file = tf.lookup.TextFileInitializer(str(tmp_path / "words.txt"), tf.string, -2, tf.int64, -1)
        ids = tf.lookup.StaticHashTable(from_file, -1)
        names = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(np.int64([0, 1]), ["chat", "chien"]), "?")
        spec = tf.TensorSpec([None], tf.string, "x")
        path = saving.v2_saved_model(tmp_path, lambda x: {"y": names.lookup(ids.lookup(x))}, spec, ids=ids, names=names)
    path = saving.resaved(path)
    assert has_objects(path)
    saving.assert_serves(path, {"x": ["dog", "emu"]}, {"y": np.array([b"chien", b"?"], object)})


def test_it_can_be_called_by_position_and_saved_again_by_tensorflow(large):
    path = saving.resaved(large[0])
    with eager():
        model = tf.saved_model.load(str(path))
        graphs.assert_close([large[1]["y"]], [model.signatures["serving_default"](tf.constant(X))["y"].numpy()])
        tf.saved_model.save(model, str(path.parent / "again"), model.signatures)
    saving.assert_serves(path.parent / "again", {"x": X}, large[1])


def test_tensorflow_lite_converts_it(large):
    with eager():
        converted = tf.lite.TFLiteConverter.from_saved_model(str(saving.resaved(large[0]))).convert()
    assert b"VarHandleOp" not in converted
    run = tf.lite.Interpreter(model_content=converted).get_signature_runner()
    graphs.assert_close([large[1]["y"]], [run(x=X)["y"]])


def test_many_signatures_over_one_trunk_are_not_repeated(net):
    hidden = x = net.input(2)
    for _ in range(200):
        hidden = tf.tanh(hidden)
    signatures = {f"s{i}": saving.signature({"x": x}, {"y": hidden + float(i + 1)}) for i in range(30)}
    path = saving.v1_saved_model(net, hidden, signatures).path
    assert not saving.meta_graph(saving.resaved(path)).graph_def.library.function


@pytest.mark.parametrize(("name", "key"), [("word", "dtype"), ("word", "value"), ("call", "f")])
def test_a_node_that_would_crash_the_fingerprint_is_refused(net, name, key):
    tf.raw_ops.StringLength(input=tf.constant("a", name="word"), name="length")
    net.call(tf.negative, net.input(2))
    graph = tf.compat.v1.get_default_graph().as_graph_def()
    del next(node for node in graph.node if node.name == name).attr[key]
    (path := net.folder / "damaged.pb").write_bytes(graph.SerializeToString())
    options = {"outputs": "length,call", "transforms": "remove_device", "output_format": "saved_model"}
    assert f"'{name}'" in saving.refusal(path, **options)
