"""--verify: passing, naming the transform at fault, and saying when a model cannot be checked."""

import numpy as np
import pytest
import tensorflow as tf

from models.saving import checkpoint, frozen, refusal, v2_saved_model, variable
from support.commands import command, failure
from support.graphs import v1

WRONG = "rename_op(old_op_name=Relu, new_op_name=Tanh)"


def verdict(path, **options):
    return frozen(path, verify=True, **options).report.verification


def npz(net, *unnamed, save=np.savez, **arrays):
    save(net.folder / "inputs.npz", *unnamed, **arrays)
    return net.folder / "inputs.npz"


@pytest.fixture
def model(net):
    h = net.batch_norm(net.conv(net.input(None, None, None, 16), channels=8))
    tf.nn.relu(h, name="y")
    tf.sigmoid(h, name="z")
    return net.save()


def test_the_error_of_each_output_is_reported_and_is_the_same_each_time(model):
    verification = verdict(model)
    assert (verification.status, verification.reason, list(verification.errors)) == ("passed", None, ["y", "z"])
    assert all(0 < error < 1e-5 < verification.tolerance for error in verification.errors.values())
    assert verdict(model) == verification


def test_verifying_does_not_change_the_result(model):
    plain = frozen(model)
    assert plain.report.verification is None
    assert frozen(model, verify=True).graph == plain.graph


@pytest.mark.parametrize("lossy", ["quantize_weights", "round_weights", "quantize_nodes"])
def test_the_tolerance_is_wider_after_a_lossy_transform_and_can_be_set(model, lossy):
    verification = verdict(model, transforms=lossy)
    assert verification.status == "passed"
    assert verdict(model).tolerance < verification.tolerance
    assert f"after {lossy}" in refusal(model, transforms=f"remove_device {lossy} remove_device", verify_tolerance=1e-5)
    assert verdict(model, transforms=WRONG, verify_tolerance=1.0).errors["y"] > 0.1


@pytest.mark.parametrize(
    ("transforms", "culprit"),
    [
        (f"{WRONG} fold_constants", "rename_op (transform 1 of 2)"),
        (f"fold_constants {WRONG} fold_old_batch_norms", "rename_op (transform 2 of 3)"),
        (f"obfuscate_names quantize_weights {WRONG}", "rename_op (transform 3 of 3)"),
        (f"remove_nodes(op=Sigmoid) {WRONG} rename_node(old_node_name=y, new_node_name=out)", "rename_op (transform 2"),
        ("remove_device rename_op(old_op_name=Relu, new_op_name=Shape) remove_device", "rename_op (transform 2 of 3)"),
        ("remove_device remove_attribute(attribute_name=strides) remove_device", "remove_attribute (transform 2 of 3)"),
    ],
)
def test_a_planted_wrong_transform_is_named(model, transforms, culprit):
    assert f"after {culprit}" in refusal(model, transforms=transforms, verify=True)


def test_a_mismatch_fails_the_command_and_leaves_the_output_as_it_was(net):
    saved = checkpoint(net, tf.nn.relu(net.input(2, 4) * 5.0 + variable(4)))
    (out := net.folder / "out.pb").write_text("old")
    transforms = f"remove_device {WRONG} optimize_for_inference"
    done = command("transform_graph", "--verify", in_graph=saved.path, out_graph=out, transforms=transforms)
    assert all(words in failure(done) for words in ("after rename_op", "'y'", "--verify_tolerance"))
    assert out.read_text() == "old"


def test_every_signature_is_checked(tmp_path):
    spec = tf.TensorSpec([4], name="x")
    signatures = {"serving_default": tf.sin, "other": tf.nn.relu}
    signatures = {key: tf.function(lambda x, f=f: f(x)).get_concrete_function(spec) for key, f in signatures.items()}
    tf.saved_model.save(tf.Module(), str(tmp_path / "saved"), signatures)
    assert "after rename_op" in refusal(tmp_path / "saved", transforms=WRONG, output_format="saved_model", verify=True)


@pytest.mark.parametrize(
    ("build", "old", "new"),
    [
        (lambda x: tf.argmax(x), "ArgMax", "ArgMin"),
        (lambda x: x > 0.5, "Greater", "Less"),
        (lambda x: tf.as_string(tf.floor(x)), "Floor", "Ceil"),
        (lambda x: tf.nn.relu(x) * 1e-12, "Relu", "Tanh"),
        (lambda x: tf.abs(x - 2), "Abs", "Sqrt"),
        (lambda x: tf.nn.relu(x), "Relu", "Abs"),
    ],
    ids=["integers", "flags", "strings", "tiny_values", "not_a_number", "negative_inputs"],
)
def test_no_kind_of_difference_slips_through(net, build, old, new):
    tf.identity(build(net.input(64)), name="y")
    assert "after rename_op" in refusal(
        net.save(), transforms=f"rename_op(old_op_name={old}, new_op_name={new})", verify=True
    )


def test_inputs_of_every_common_kind_are_made_up(net):
    rows = tf.gather(net.weights(5, 4), v1.placeholder(tf.int64, [None, 3]))
    pixels = tf.cast(v1.placeholder(tf.uint8, [None, None, None, 3]), tf.float32)
    words = tf.cast(tf.strings.length(v1.placeholder(tf.string, [None])), tf.float32)
    rows = tf.nn.dropout(rows, 1 - v1.placeholder(tf.float32, name="keep_prob"))
    y = sum(map(tf.reduce_sum, (rows, pixels, words)))
    tf.identity(v1.cond(v1.placeholder(tf.bool, []), lambda: tf.nn.dropout(y, 0.5), lambda: y), name="y")
    verification = verdict(net.save(), outputs="y")
    assert verification.status == "passed", verification.reason


@pytest.mark.parametrize(
    ("build", "reason"),
    [
        (lambda x: x + tf.random.normal([4]), "random"),
        (lambda x: x + tf.random.normal([4], seed=1), "random"),
        (lambda x: tf.io.decode_png(v1.placeholder(tf.string, [])), "--verify_inputs"),
        (lambda x: tf.reshape(v1.placeholder(tf.float32, [None]), [7, 11]), "--verify_inputs"),
        (lambda x: tf.sqrt(-2 - x * x), "not finite"),
        (lambda x: tf.boolean_mask(x, x > 100), "empty"),
        (lambda x: tf.py_function(np.sin, [x], tf.float32), "EagerPyFunc"),
        (lambda x: x * v1.get_variable("unfrozen", [4]), "unfrozen"),
    ],
    ids=["random", "seeded", "picture", "size", "not_a_number", "empty", "python", "variable"],
)
def test_what_cannot_be_checked_is_written_but_never_passes(net, build, reason):
    tf.identity(build(net.input(4)), name="y")
    verification = verdict(net.save(), outputs="y")
    assert (verification.status, verification.errors) == ("not_verified", {})
    assert reason in verification.reason


def test_the_command_says_so_even_when_quiet(net):
    tf.add(net.input(4), tf.random.normal([4]), name="y")
    done = command("transform_graph", "--verify", "--quiet", in_graph=net.save(), out_graph=net.folder / "out.pb")
    assert done.returncode == 0
    assert done.stderr.startswith("warning: not verified: ")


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
        (BLOCK % 3 == 0, tf.bool),
        (np.float32(7), tf.float32),
        (np.array([b"ab", b"", b"\xff\0c"]), tf.string),
        (np.asfortranarray([["é", "€uro"], ["🙂", ""]]), tf.string),
    ],
    ids=["float", "fortran", "double", "half", "long", "whole", "bool", "scalar", "bytes", "unicode"],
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
        ({"x": np.array([{}] * 4)}, "inputs.npz"),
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


@pytest.mark.parametrize("tolerance", [-1.0, float("nan")])
def test_a_tolerance_that_means_nothing_is_refused(model, tolerance):
    assert "verify_tolerance" in refusal(model, verify_tolerance=tolerance)


def test_keys_of_the_signature_name_the_given_inputs(tmp_path):
    path = v2_saved_model(tmp_path, lambda data: {"y": tf.io.decode_png(data)}, tf.TensorSpec([], tf.string, "data"))
    np.savez(tmp_path / "inputs.npz", data=tf.io.encode_png(tf.ones([2, 2, 3], tf.uint8)).numpy())
    assert verdict(path, verify_inputs=tmp_path / "inputs.npz").errors == {"y": 0}
