"""The inputs that verification makes up, and those that it is given."""

import numpy as np
import pytest
import tensorflow as tf

from models.saving import frozen, refusal, v2_saved_model
from support.graphs import v1
from verify.verdicts import WRONG, verdict


def npz(net, *unnamed, save=np.savez, **arrays):
    save(net.folder / "inputs.npz", *unnamed, **arrays)
    return net.folder / "inputs.npz"


def test_inputs_of_every_common_kind_are_made_up(net):
    rows = tf.gather(net.weights(5, 4), v1.placeholder(tf.int64, [None, 3]))
    pixels = tf.cast(v1.placeholder(tf.uint8, [None, None, None, 3]), tf.float32)
    words = tf.cast(tf.strings.length(v1.placeholder(tf.string, [None])), tf.float32)
    rows = tf.nn.dropout(rows, 1 - v1.placeholder(tf.float32, name="keep_prob"))
    y = sum(map(tf.reduce_sum, (rows, pixels, words)))
    tf.identity(v1.cond(v1.placeholder(tf.bool, []), lambda: tf.nn.dropout(y, 0.5), lambda: y), name="y")
    verification = verdict(net.save(), outputs="y")
    assert verification.status == "passed", verification.reason


FEATURES = {
    "size": tf.io.FixedLenFeature([2, 3], tf.float32),
    "count": tf.io.FixedLenFeature([], tf.int64),
    "words": tf.io.VarLenFeature(tf.string),
}


def parse_sequences(records):
    context, steps, _ = tf.io.parse_sequence_example(
        records, FEATURES, {"size": tf.io.FixedLenSequenceFeature([3], tf.float32)}
    )
    return context | steps


@pytest.mark.parametrize(
    "parse",
    [
        lambda records: tf.io.parse_example(tf.reshape(records, [-1]), FEATURES),
        lambda records: tf.io.parse_single_example(records[0], FEATURES),
        parse_sequences,
    ],
    ids=["batch", "single", "sequence"],
)
def test_examples_are_made_up_with_the_features_that_the_model_parses(tmp_path, parse):
    def predict(records):
        features = parse(records)
        return {"y": tf.nn.relu(features["size"]), "lengths": tf.strings.length(features["words"].values)}

    path = v2_saved_model(tmp_path, predict, tf.TensorSpec([None], tf.string, "records"))
    assert verdict(path).errors == {"y": 0, "lengths": 0}
    assert "after rename_op" in refusal(path, transforms=WRONG, verify=True)


def test_inputs_take_the_shape_that_the_user_pinned(net):
    features = tf.identity(v1.placeholder(tf.float32, [None]), name="features")
    tf.reshape(features, [7, 11], name="y")
    assert verdict(net.save(), inputs="features", transforms='strip_unused_nodes(shape="77")').errors == {"y": 0}


BLOCK = np.arange(24).reshape(2, 3, 4)


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
@pytest.mark.parametrize(
    ("array", "dtype"),
    [
        (BLOCK.astype(np.float32), tf.float32),
        (np.asfortranarray(BLOCK, np.float32), tf.float32),
        (BLOCK / 4, tf.float32),
        (BLOCK.astype(np.float16), tf.float16),
        (BLOCK, tf.int32),
        (BLOCK, tf.float32),
        (BLOCK * 1.0, tf.int64),
        (BLOCK % 3 == 0, tf.bool),
        (np.float32(7), tf.float32),
        (np.array([b"ab", b"", b"\xff\0c"]), tf.string),
        (np.asfortranarray([["é", "€uro"], ["🙂", ""]]), tf.string),
    ],
    ids=["float", "fortran", "double", "half", "long", "whole", "ids", "bool", "scalar", "bytes", "unicode"],
)
def test_given_inputs_arrive_exactly(net, save, array, dtype):
    x = v1.placeholder(dtype, name="x")
    expected = tf.constant(array.tolist() if dtype == tf.string else array.astype(dtype.as_numpy_dtype))
    with tf.control_dependencies([tf.Assert(tf.reduce_all(tf.equal(x, expected)), [x])]):
        tf.identity(x, name="y")
    verification = verdict(net.save(), verify_inputs=npz(net, save=save, x=array))
    assert verification.status == "passed", verification.reason


@pytest.mark.parametrize("keys", [["x"], ["x:0"], ["arr_0"], ["x", "labels"]])
def test_given_inputs_show_what_made_up_ones_miss(net, keys):
    tf.nn.relu6(net.input(4), name="y")
    options = {"transforms": "rename_op(old_op_name=Relu6, new_op_name=Relu)"}
    assert verdict(net.save(), **options).status == "passed"
    inputs = npz(net, **dict.fromkeys(keys, np.float32([1, 2, 3, 50])))
    assert "after rename_op" in refusal(net.save(), verify_inputs=inputs, **options)


@pytest.mark.parametrize(
    ("arrays", "named"),
    [
        ({"image": np.zeros(4)}, "image"),
        ({"x": np.zeros(5)}, "'x'"),
        ({"x": np.array(["a"] * 4)}, "'x'"),
        ({"x": np.array([{}] * 4)}, "'x'"),
        ({}, "inputs"),
    ],
    ids=["name", "shape", "type", "pickle", "empty"],
)
def test_inputs_that_do_not_fit_are_refused(net, arrays, named):
    tf.nn.relu(net.input(4))
    assert named in refusal(net.save(), verify_inputs=npz(net, **arrays))


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_a_damaged_file_of_inputs_is_refused(net, save):
    tf.nn.relu(net.input(64))
    model, path = net.save(), npz(net, save=save, x=net.random(64))
    data = path.read_bytes()
    for damaged in (b"", data[:-30], data[100:], data[:200] + bytes([data[200] ^ 1]) + data[201:]):
        path.write_bytes(damaged)
        assert "inputs.npz" in refusal(model, verify_inputs=path)
    assert "absent.npz" in refusal(model, verify_inputs=net.folder / "absent.npz")


def test_keys_of_the_signature_name_the_given_inputs(tmp_path):
    path = v2_saved_model(tmp_path, lambda data: {"y": tf.io.decode_png(data)}, tf.TensorSpec([], tf.string, "data"))
    np.savez(tmp_path / "inputs.npz", data=tf.io.encode_png(tf.ones([2, 2, 3], tf.uint8)).numpy())
    assert verdict(path, verify_inputs=tmp_path / "inputs.npz").errors == {"y": 0}


def test_a_key_need_not_be_a_valid_name_and_other_arrays_may_hold_anything(net):
    ids = v1.placeholder(tf.int32, [None])
    with v1.Session() as session:
        v1.saved_model.simple_save(session, str(net.folder / "saved"), {"user id": ids}, {"y": tf.reshape(ids, [3])})
    others = {"labels": np.array(["cat", None]), "table": np.zeros(2, [("a", int)])}
    assert verdict(net.folder / "saved", verify_inputs=npz(net, **{"user id": [5, 6, 7]}, **others)).errors == {"y": 0}


def test_fractions_are_not_taken_for_integers(net):
    tf.negative(net.input(2, dtype=tf.int32))
    assert "'x'" in refusal(net.save(), verify_inputs=npz(net, x=[1.0, 1.5]))


def test_only_real_inputs_can_show_that_frozen_ranges_are_wrong(net):
    tf.identity(net.dense(net.input(8, 4)), name="y")
    nodes = frozen(net.save(), transforms="quantize_nodes").graph.node
    (ranges,) = (node.name for node in nodes if node.op == "RequantizationRange")
    (log := net.folder / "log.txt").write_text(f";{ranges}__print__;__requant_min_max:[-0.05][0.05]\n")
    transforms = f'quantize_nodes freeze_requantization_ranges(min_max_log_file="{log}")'
    assert "made-up inputs" in frozen(net.save(), transforms=transforms).report.verification.reason
    assert (
        verdict(net.save(), transforms=transforms, verify_inputs=npz(net, x=net.random(8, 4) / 50)).status == "passed"
    )
    assert "after freeze_req" in refusal(net.save(), transforms=transforms, verify_inputs=npz(net, x=net.random(8, 4)))


@pytest.mark.parametrize("layer", ["conv", "dense"])
def test_the_first_layer_gives_the_shape_of_an_input_that_has_none(net, layer):
    x = v1.placeholder(tf.float32) / 255.0
    tf.identity(net.conv(x, net.weights(3, 3, 5, 4)) if layer == "conv" else tf.matmul(x, net.weights(7, 4)), name="y")
    assert verdict(net.save()).status == "passed"


@pytest.mark.parametrize("dtype", [">f4", ">f8", ">i2"])
def test_big_endian_numbers_keep_their_values(net, dtype):
    tf.identity(tf.raw_ops.Relu(features=net.input(2) - 2), name="y")
    np.savez(inputs := net.folder / "inputs.npz", x=np.array([3, 7], dtype))
    transforms = "rename_op(old_op_name=Relu, new_op_name=Abs)"  # Which is right only above 2.
    assert verdict(net.save(), transforms=transforms, verify_inputs=inputs).errors == {"y": 0}


def test_a_lone_array_is_told_how_to_be_saved(net):
    tf.negative(net.input(2), name="y")
    np.save(inputs := net.folder / "inputs.npy", np.ones(2))
    assert "numpy.savez(path, INPUT_NAME=array)" in refusal(net.save(), verify_inputs=inputs)
