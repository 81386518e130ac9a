"""benchmark_model: what it feeds, what it counts, and what it refuses. No test depends on how long anything takes."""

import json
import shlex

import numpy as np
import pytest
import tensorflow as tf

from models import saving
from support.commands import command, failure
from support.graphs import v1


def measure(*graphs, environment=(), **flags):
    paths = (f"--graph={graph}" for graph in graphs)
    done = command("benchmark_model", *paths, environment=environment, **{"format": "json", "max_num_runs": 4} | flags)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)["models"]


def shapes(model):
    return {each["name"]: each["shape"] for each in model["inputs"]}


@pytest.fixture
def model(net):
    hidden = tf.tanh(net.dense(net.input(None, 16), 8), name="hidden")
    tf.add(net.dense(hidden, 4, name="head"), net.input(None, 1, name="offset"), name="y")
    return net.save()


def test_every_flag_but_the_graph_has_a_default(model):
    done = command("benchmark_model", graph=model)
    assert (done.returncode, done.stderr) == (0, "")
    assert all(words in done.stdout for words in ("x float[1,16]", "median", "peak memory", "MatMul", " 1000\n"))
    assert "FLOPs" not in done.stdout


def test_the_figures_agree_with_one_another(model):
    (found,) = measure(model, num_threads=1, warmup_runs=0)
    latency = found["run_seconds"]
    assert (found["runs"], found["outputs"], found["flops"]) == (4, ["y"], 2 * (16 * 8 + 8 * 4))
    assert 0 < latency["min"] <= latency["median"] <= latency["p90"] <= latency["max"]
    assert min(found["load_seconds"], found["first_run_seconds"]) > 0
    assert found["peak_bytes"] > 10**7
    seconds = [node["seconds"] for node in found["nodes"]]
    assert seconds == sorted(seconds, reverse=True)
    assert sum(seconds) == pytest.approx(sum(op["seconds"] for op in found["ops"]))


def test_shapes_layers_and_values_can_be_given(net, model):
    (found,) = measure(model, input_layer="offset,x", input_layer_shape="5,1:5,-1", input_layer_type="float,float")
    assert (shapes(found), found["flops"]) == ({"offset": [5, 1], "x": [5, 16]}, 5 * 320)
    np.savez(net.folder / "inputs.npz", hidden=np.ones((3, 8)))
    (found,) = measure(model, input_layer="hidden", output_layer="head", input_file=net.folder / "inputs.npz")
    assert (shapes(found), found["flops"]) == ({"hidden": [3, 8]}, 3 * 2 * 8 * 4)


@pytest.mark.parametrize("onednn", [False, True])
def test_flops_are_counted_for_each_kind_of_layer_whatever_it_is_fused_into(net, onednn):
    image, rows = net.image(name="image"), net.input(2, 3, 5, name="rows")
    layers = [
        (tf.nn.relu(tf.nn.bias_add(net.conv(image, strides=[1, 2, 2, 1]), net.weights(4))), 4 * 4 * 4 * 3 * 3 * 2),
        (net.depthwise(image), 8 * 8 * 4 * 3 * 3),
        (tf.nn.conv2d_transpose(image, net.weights(3, 3, 7, 2), [1, 16, 16, 7], 2), 8 * 8 * 2 * 3 * 3 * 7),
        (tf.matmul(rows, net.weights(2, 3, 11), transpose_a=True), 2 * 5 * 3 * 11),
        (tf.einsum("...b,bcd->...cd", rows, net.weights(5, 13, 2)), 2 * 3 * 5 * 13 * 2),
        (net.loop(lambda h: tf.tanh(net.dense(h, 6)), net.input(1, 6), times=17), 17 * 6 * 6),
    ]
    outputs = ",".join(tf.identity(layer).op.name for layer, _ in layers)
    (found,) = measure(net.save(), output_layer=outputs, environment={"TF_ENABLE_ONEDNN_OPTS": str(int(onednn))})
    assert found["onednn"] == onednn
    assert sorted(node["flops"] for node in found["nodes"] if node["flops"]) == sorted(2 * n for _, n in layers)


def test_a_saved_model_stands_beside_its_result(tmp_path):
    weights = tf.Variable(tf.ones([4, 3]))
    module = tf.Module()
    module.weights = weights
    predict = tf.function(lambda x: {"y": x @ weights}).get_concrete_function(tf.TensorSpec([None, 4], name="x"))
    tf.saved_model.save(module, str(saved := tmp_path / "saved"), predict)
    saving.frozen(saved, verify=False)
    both = saved, tmp_path / "frozen.pb"
    assert [(each["graph"], each["flops"]) for each in measure(*both)] == [(str(path), 24) for path in both]
    text = command("benchmark_model", "--show_flops", *(f"--graph={path}" for path in both), max_time=0.01).stdout
    assert all(words in text for words in ("slowest nodes of model 2", "1.00x", "FLOPs per second"))


def test_the_command_that_summarize_graph_suggests_works(net):
    tf.multiply(net.dense(net.input(None, 3)), v1.placeholder(tf.float32), name="y")
    name, *flags = shlex.split(command("summarize_graph", in_graph=net.save("my model.pb")).stdout.splitlines()[-1])
    done = command(name, *flags, max_num_runs=1)
    assert (name, done.returncode) == ("benchmark_model", 0), done.stderr


@pytest.mark.parametrize(
    ("flags", "named"),
    [
        ({"input_layer": "x", "input_layer_shape": "1,7"}, "[?,16]"),
        ({"input_layer_shape": "1,16"}, "2 inputs"),
        ({"input_layer_shape": "1x16"}, "--input_layer_shape"),
        ({"input_layer": "x,offset", "input_layer_shape": "2,16:3,1"}, "does not run"),
        ({"input_layer": "x", "input_layer_type": "int32"}, "is float"),
        ({"output_layer": "heads"}, "'head'"),
        ({"num_threads": "many"}, "--num_threads"),
        ({"max_num_runs": -1, "max_time": 0}, "never stop"),
    ],
)
def test_a_bad_request_is_refused(model, flags, named):
    assert named in failure(command("benchmark_model", graph=model, **flags))


def test_a_model_that_writes_a_file_is_not_run(net):
    with tf.control_dependencies([tf.io.write_file(str(net.folder / "written"), "text")]):
        tf.negative(net.input(2), name="y")
    assert "WriteFile" in failure(command("benchmark_model", graph=net.save()))
    assert not (net.folder / "written").exists()


def test_a_loop_that_stays_one_node_is_timed_as_one(net):
    tf.identity(tf.while_loop(lambda i, _: i < 3, lambda i, h: (i + 1, tf.tanh(h)), (0, net.input(2)))[1], name="y")
    (loop,) = (op for op in v1.get_default_graph().get_operations() if op.type.endswith("While"))
    loop._clear_attr("_lower_using_switch_merge")
    ops = {each["op"] for each in measure(net.save())[0]["ops"]}
    assert ops & {loop.type, "Tanh"} == {loop.type}
