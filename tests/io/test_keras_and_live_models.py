"""Keras files and live objects, which Python traces for the extension."""

import os

import keras
import numpy as np
import pytest
import tensorflow as tf

from graph_transforms import export, load, summarize, transform_file
from models import saving
from support import graphs
from support.commands import command, failure, python

X = np.random.default_rng(0).normal(size=(2, 5, 3)).astype(np.float32)


@pytest.fixture(autouse=True)
def eager(tmp_path, monkeypatch):
    (tmp_path / "tmp").mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "tmp"))
    with tf.__internal__.eager_context.eager_mode():
        yield
    assert not list((tmp_path / "tmp").glob(".graph_transforms*"))


def recurrent(package=keras):
    package.utils.set_random_seed(0)
    layers = package.layers
    steps = [layers.GaussianNoise(1.0), layers.BatchNormalization(), layers.LSTM(4), layers.Dropout(0.5)]
    return package.Sequential([package.Input((5, 3), name="x"), *steps])


def saved(model, path):
    model.save(path)
    return path


def assert_gives(source, folder, expected, feeds=None):
    report = transform_file(source, folder / "out", output_format="saved_model")
    assert report.verification.status == "passed", report.verification.reason
    saving.assert_serves(folder / "out", feeds or {"x": X}, expected)


@pytest.mark.parametrize("extension", [".keras", ".h5"])
@pytest.mark.parametrize("package", ["keras", "tf_keras"])
def test_a_file_gives_what_predict_gives_whatever_its_name(tmp_path, package, extension):
    model = recurrent(pytest.importorskip(package))
    path = saved(model, tmp_path / f"model{extension}").rename(tmp_path / "download")
    assert_gives(path, tmp_path, {"output_0": model.predict(X, verbose=0)})


@pytest.mark.parametrize("package", ["keras", "tf_keras"])
def test_a_live_model_gives_the_same_bytes_each_time(tmp_path, package):
    model = recurrent(pytest.importorskip(package))
    first, second = (saving.frozen(model, tmp_path, verify=False) for _ in range(2))
    assert first.graph == second.graph
    graphs.assert_close([model.predict(X, verbose=0)], first.run("output_0", feeds={"x:0": X}))


def test_named_inputs_and_outputs_and_a_vocabulary(tmp_path):
    inputs = {"word": keras.Input((1,), dtype="string"), "gain": keras.Input((1,))}
    ids = keras.layers.StringLookup(vocabulary=["cat", "dog"])(inputs["word"])
    model = keras.Model(inputs, {"id": ids, "score": keras.layers.Dense(2)(inputs["gain"])})
    feeds = {"word": [["dog"], ["emu"]], "gain": X[:, 0, :1]}
    expected = model.predict({key: tf.constant(value) for key, value in feeds.items()}, verbose=0)
    assert_gives(saved(model, tmp_path / "model.keras"), tmp_path, expected, feeds)
    assert saving.frozen(model, tmp_path, verify=False).graph == saving.frozen(model, tmp_path, verify=False).graph


class Doubler(keras.layers.Layer):
    def call(self, x):
        return x * 2


@pytest.mark.parametrize("extension", [".keras", ".h5"])
@pytest.mark.parametrize(
    "layer", [lambda: Doubler(name="mine"), lambda: keras.layers.Lambda(lambda x: x * 2, name="mine")]
)
def test_custom_code_is_named_in_a_file_and_works_live(tmp_path, extension, layer):
    model = keras.Sequential([keras.Input((5, 3), name="x"), layer()])
    message = saving.refusal(saved(model, tmp_path / f"model{extension}"))
    assert all(
        words in message for words in (f"{type(model.layers[0]).__name__} 'mine'", f"model{extension}", "Python")
    )
    assert_gives(model, tmp_path, {"output_0": X * 2})


def test_weights_alone_and_damaged_files_are_refused(tmp_path):
    recurrent().save_weights(path := tmp_path / "model.weights.h5")
    assert "save_weights" in saving.refusal(path)
    os.truncate(path, 500)
    assert "damaged" in saving.refusal(path)


class Subclassed(keras.Model):
    def call(self, x):
        return x * 3


def test_a_module_a_function_and_a_subclassed_model(tmp_path):
    module = tf.Module()
    module.scale = tf.Variable(3.0)
    module.serve = tf.function(lambda x: {"y": x * module.scale}, [tf.TensorSpec(X.shape)], autograph=False)
    for source in module, module.serve, module.serve.get_concrete_function():
        assert_gives(source, tmp_path, {"y": X * 3})
    assert [each.name for each in summarize(module).inputs] == ["x"]
    (model := Subclassed())(X)
    result = saving.frozen(model, tmp_path)
    graphs.assert_close([X * 3], result.run("output_0", feeds={f"{result.report.inputs[0]}:0": X}))
    with pytest.raises(ValueError, match=r"<Module object>.*no signature"):
        transform_file(tf.Module(), tmp_path / "none.pb")


def test_a_graph_def_cannot_point_at_the_assets_of_a_live_model(tmp_path):
    (tmp_path / "words.txt").write_text("cat\ndog\n")
    module = tf.Module()
    words = tf.lookup.TextFileInitializer(str(tmp_path / "words.txt"), tf.string, -2, tf.int64, -1)
    module.table = tf.lookup.StaticHashTable(words, -1)
    module.serve = tf.function(
        lambda x: {"y": module.table.lookup(x)}, [tf.TensorSpec([None], tf.string)], autograph=False
    )
    with pytest.raises(ValueError, match="saved_model"):
        transform_file(module, tmp_path / "out.pb")
    assert_gives(module, tmp_path, {"y": np.array([1])}, {"x": ["dog"]})

    squaring = tf.Module()
    squaring.serve = tf.function(lambda y: {"z": y * y + 2}, [tf.TensorSpec([None], tf.int64)], autograph=False)
    joined = load(module).connect(load(squaring))
    joined.save(tmp_path / "joined", output_format="saved_model")
    assert tf.saved_model.load(str(tmp_path / "joined")).signatures["serving_default"](x=tf.constant(["dog"]))["z"] == 3


def test_load_takes_a_keras_file_and_a_live_model(tmp_path):
    model = recurrent()
    for source in model, saved(model, tmp_path / "net.keras"):
        loaded = load(source)
        (result,) = loaded.run({loaded.inputs[0]: X}).values()
        np.testing.assert_allclose(result, model(X), atol=1e-5)


def test_the_commands_and_the_batch_export(tmp_path):
    path = saved(recurrent(), tmp_path / "net.keras")
    environment = {"KERAS_BACKEND": "jax"}
    done = command("transform_graph", "--quiet", in_graph=path, out_graph=tmp_path / "net.pb", environment=environment)
    assert (done.returncode, done.stderr) == (0, "")
    assert "would destroy" in failure(
        command("transform_graph", in_graph=path, out_graph=path.parent, output_format="graph_def")
    )
    assert [export(path, tmp_path / "all").models[0].status for _ in range(2)] == ["ok", "skipped"]
    assert (tmp_path / "all/net.pb").read_bytes() == (tmp_path / "net.pb").read_bytes()
    assert ".graph_transforms" not in (tmp_path / "all/report.json").read_text()


def test_other_models_import_no_keras(tmp_path):
    transform_file(recurrent(), tmp_path / "net.pb", verify=False)
    script = "import sys, graph_transforms; graph_transforms.summarize(sys.argv[1]); assert 'keras' not in sys.modules"
    python(script, tmp_path / "net.pb")
