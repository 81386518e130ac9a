"""Ranges from --calibration_inputs."""

import os
import pty

import numpy as np
import pytest
import tensorflow as tf

from support import graphs
from support.calibration import error, quantized
from support.commands import command, python
from support.graphs import EIGHT_BIT

MEASURING = ("RequantizationRange", "Min", "Max")


def classifier(net, batch=None):
    x = net.input(batch, 4, 4, 2)
    hidden = tf.nn.max_pool2d(tf.nn.relu(tf.nn.bias_add(net.conv(x), net.weights(4))), 2, 2, "VALID")
    return tf.nn.bias_add(net.dense(tf.reshape(hidden, [-1, 16]), 5), net.weights(5), name="y")


def images(net, count=60):
    return net.random(count, 4, 4, 2)


@pytest.mark.parametrize("first", ["", "quantize_weights(minimum_size=16) "])
def test_nothing_is_left_to_measure_at_run_time(net, first):
    result = quantized(net, f"{first}quantize_nodes", classifier(net), images(net, 200))
    assert result.lacks("Conv2D", "MatMul", "Relu", "MaxPool", *MEASURING)
    assert result.ops()["QuantizeV2"] == 1
    assert result.value(result["dense/eightbit"].input[1]).itemsize == 1
    assert error(result, images(net, 8)) < EIGHT_BIT
    assert result.report.verification.top_class_agreement["y"] > 0.9


def test_a_rare_value_is_clipped_where_that_lowers_the_error(net):
    y = net.dense(net.input(None, 4096))
    samples = net.random(256, 4096)
    samples[3, 7] = 4
    result = quantized(net, "quantize_nodes", y, samples, verify=False)
    assert 1 < result.value("dense_eightbit/x/max") < 3


@pytest.mark.parametrize("scale", [1e-5, 1e5])
def test_the_scale_of_the_inputs_does_not_matter(net, scale):
    y = net.dense(tf.nn.relu(net.dense(net.input(None, 16), 16)))
    result = quantized(net, "quantize_nodes", y, net.random(200, 16) * scale, verify=False)
    assert result.lacks("MatMul")
    assert error(result, net.random(4, 16) * scale) < EIGHT_BIT


@pytest.mark.parametrize("transform", ["quantize_nodes", "fake_quantize"])
@pytest.mark.parametrize("value", [np.inf, np.nan])
def test_a_layer_that_meets_no_number_is_declined_with_a_warning(net, transform, value):
    samples = net.random(20, 8)
    samples[11, 2] = value
    result = quantized(net, transform, net.dense(net.input(None, 8)), samples, verify=False)
    assert result.declined()
    assert "'x' holds a NaN or an infinity" in result.report.warnings[0]


def test_a_layer_in_a_loop_goes_on_measuring(net):
    kernel = net.weights(8, 8, low=-0.5, high=0.5)
    y = net.dense(net.loop(lambda h: h @ kernel, net.input(None, 8), times=2))
    samples = net.random(200, 8)
    result = quantized(net, "quantize_nodes", y, samples)
    assert result.lacks("MatMul")
    assert (result.ops()["QuantizeV2"], result.ops()["Min"]) == (3, 2)  # The loop's state and its weights.
    assert error(result, samples) < EIGHT_BIT


@pytest.mark.parametrize(("batch", "shape"), [(1, (50,)), (3, (50,)), (1, (50, 1))], ids=str)
def test_samples_are_fed_in_the_size_that_the_model_takes(net, batch, shape):
    result = quantized(net, "quantize_nodes", classifier(net, batch), net.random(*shape, 4, 4, 2))
    assert result.report.verification.status == "passed"
    assert result.lacks("Conv2D", *MEASURING)


def test_scalars_and_labels_may_share_the_file(net):
    y = net.dense(net.input(None, 8) * net.input(name="gain", value=3))
    samples = {"x": net.random(30, 8, dtype=np.float64), "gain": 3, "label": np.arange(30)}
    assert quantized(net, "quantize_nodes", y, samples).lacks("MatMul", *MEASURING)


def test_every_way_to_give_the_samples_has_the_same_result(net):
    y, samples = classifier(net), images(net, 64)
    np.savez_compressed(net.folder / "packed.npz", samples)
    batches = np.split(samples, 4)
    ways = [
        net.folder / "packed.npz",
        samples,
        {"x": samples},
        iter(batches),
        ([batch] for batch in batches),
        ({"x:0": batch.tolist()} for batch in batches),
    ]
    expected = quantized(net, "quantize_nodes", y, samples, verify=False).graph
    for way in ways:
        assert quantized(net, "quantize_nodes", y, calibration_inputs=way, verify=False).graph == expected


def test_batches_may_differ_in_shape(net):
    y = net.conv(net.input(None, None, None, 2))
    batches = [net.random(4, size, size, 2) for size in (5, 3, 8)]
    assert quantized(net, "quantize_nodes", y, calibration_inputs=batches).report.verification.status == "passed"


@pytest.mark.parametrize(
    ("transforms", "samples", "words"),
    [
        ("quantize_nodes", {"picture": np.zeros((4, 8))}, "picture"),
        ("quantize_nodes", {"x": np.zeros((4, 8))}, "no array for the input 'other'"),
        ("quantize_nodes", {"x": np.zeros((4, 7)), "other": np.zeros((4, 8))}, r"4, ?7"),
        ("quantize_nodes", {"x": np.zeros((0, 8))}, "empty"),
        ("fold_constants", {"x": np.zeros((4, 8))}, "none is in the list"),
        ("fake_quantize", None, "--calibration_inputs"),
    ],
)
def test_what_cannot_be_calibrated_is_refused(net, transforms, samples, words):
    y = net.dense(net.input(None, 8) + net.input(None, 8, name="other"))
    with pytest.raises(ValueError, match=words):
        quantized(net, transforms, y, samples)


@pytest.mark.parametrize("batches", [[], 7, [(np.zeros((2, 8)), np.zeros(2))]], ids=["none", "number", "pairs"])
def test_bad_batches_are_refused(net, batches):
    with pytest.raises(ValueError, match="calibration_inputs"):
        quantized(net, "quantize_nodes", net.dense(net.input(None, 8)), calibration_inputs=batches)


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_memory_does_not_grow_with_the_samples(net, save):
    net.dense(net.input(None, 1 << 15), 1)
    for name, count in ("few", 4), ("many", 1024):
        save(net.folder / name, x=np.broadcast_to(np.arange(1 << 15, dtype=np.float32) % 7, (count, 1 << 15)))
    code = """if True:
        import re, sys, graph_transforms
        peak = lambda: int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
        options = dict(in_graph=sys.argv[1], out_graph=sys.argv[1] + ".out", transforms="quantize_nodes", verify=False)
        graph_transforms.transform_file(**options, calibration_inputs=sys.argv[2])
        before = peak()
        graph_transforms.transform_file(**options, calibration_inputs=sys.argv[3])
        print(peak() - before)"""
    kilobytes = int(python(code, net.save(), net.folder / "few.npz", net.folder / "many.npz").stdout)
    assert kilobytes < 48 << 10  # The samples take 128 MiB.


def test_a_terminal_shows_progress(net):
    classifier(net)
    np.savez(net.folder / "samples.npz", x=images(net, 16))
    screen, terminal = pty.openpty()
    flags = {"in_graph": net.save(), "out_graph": net.folder / "out.pb", "transforms": "quantize_nodes"}
    command("transform_graph", **flags, calibration_inputs=net.folder / "samples.npz", options={"stderr": terminal})
    os.close(terminal)
    with open(screen, "rb", buffering=0) as shown:
        text = shown.read(4096).decode()
    assert "Calibrating [" in text
    assert "the top class agrees on" in text
    assert "QuantizedConv2D" in {node.op for node in graphs.read(net.folder / "out.pb").node}
