"""Verification: passing, naming the transform at fault, and saying when a model cannot be checked."""

import numpy as np
import pytest
import tensorflow as tf

import graph_transforms
from graph_transforms import transform_file
from models.saving import checkpoint, frozen, refusal, variable
from support.commands import command, failure
from support.graphs import v1
from verify.verdicts import WRONG, verdict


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
    plain = frozen(model, verify=False)
    assert plain.report.verification is None
    assert frozen(model, verify=True).graph == plain.graph


@pytest.mark.parametrize(
    ("transforms", "verified"),
    [
        ("optimize_for_inference", True),
        ("remove_device round_weights", True),
        ("strip_unused_nodes fold_constants fold_old_batch_norms", False),
    ],
)
def test_it_is_on_by_default_for_the_default_recipe_and_lossy_transforms(model, transforms, verified):
    assert (frozen(model, transforms=transforms).report.verification is not None) == verified


def test_a_mismatch_is_refused_by_default_and_written_when_verification_is_off(model):
    transforms = f"{WRONG} optimize_for_inference"
    assert "after rename_op" in refusal(model, transforms=transforms)
    assert "Tanh" in frozen(model, transforms=transforms, verify=False).ops()


@pytest.mark.parametrize("lossy", ["quantize_weights", "round_weights", "quantize_nodes"])
def test_the_tolerance_is_wider_after_a_lossy_transform_and_can_be_set(model, lossy):
    verification = verdict(model, transforms=lossy)
    assert verification.status == "passed"
    assert verdict(model).tolerance < verification.tolerance
    strict = {"transforms": f"remove_device {lossy} remove_device", "verify_tolerance": 1e-5}
    if lossy.startswith("quantize"):  # These spare layers until the result passes.
        check = graph_transforms.transform_file(model, model.with_name("strict.pb"), **strict).verification
        assert max(check.errors.values()) <= check.tolerance == 1e-5
    else:
        assert f"after {lossy}" in refusal(model, **strict)
    assert verdict(model, transforms=WRONG, verify_tolerance=10.0).errors["y"] > 0.1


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
    ],
    ids=["random", "seeded", "picture", "size", "not_a_number", "empty", "python"],
)
def test_what_cannot_be_checked_is_written_unless_the_check_was_asked_for(net, build, reason):
    tf.identity(build(net.input(4)), name="y")
    verification = frozen(net.save(), outputs="y").report.verification
    assert (verification.status, verification.errors) == ("not_verified", {})
    assert reason in verification.reason
    assert reason in refusal(net.save(), outputs="y", verify=True)


def test_the_command_says_so_even_when_quiet(net):
    tf.add(net.input(4), tf.random.normal([4]), name="y")
    done = command("transform_graph", "--quiet", in_graph=net.save(), out_graph=net.folder / "out.pb")
    assert done.returncode == 0
    assert done.stderr.startswith("warning: not verified: ")


@pytest.mark.parametrize("tolerance", [-1.0, float("nan")])
def test_a_tolerance_that_means_nothing_is_refused(model, tolerance):
    assert "verify_tolerance" in refusal(model, verify_tolerance=tolerance)


@pytest.mark.parametrize(
    "hide",
    [
        lambda y: y + np.float32([0] * 7 + [-1e9]),
        lambda y: y + np.float32([0] + [-1e4] * 7),
        lambda y: y + tf.cast(np.tri(512, 8, dtype=bool), tf.float32) * -1e9,
        lambda y: tf.concat([y, 3e3 * tf.sin(tf.range(512.0))[:, None]], 1),
        lambda y: tf.concat([y, 3e3 * tf.sin(tf.range(8.0))[None]], 0),
    ],
    ids=["one_mask", "mostly_masks", "triangle", "column", "row"],
)
@pytest.mark.parametrize("others", ["", "round_weights"])
def test_huge_values_hide_no_mismatch_and_raise_no_alarm(net, hide, others):
    tf.identity(hide(tf.nn.relu(net.dense(net.input(512, 4), 8) * net.scale(8))), name="y")
    assert verdict(net.save(), transforms=f"{others} optimize_for_inference").status == "passed"
    assert "after rename_op" in refusal(net.save(), transforms=f"{WRONG} {others}", verify=True)


@pytest.mark.parametrize(("dtype", "tolerance"), [(tf.float64, 1e-6), (tf.float32, 1e-3), (tf.float16, 0.05)])
def test_the_tolerance_follows_the_narrowest_type_even_in_a_function(net, dtype, tolerance):
    (y,) = net.call(lambda x: tf.cast(tf.tanh(tf.cast(x, dtype)), tf.float64), net.input(4, dtype=tf.float64))
    tf.identity(y, name="y")
    assert verdict(net.save()).tolerance == tolerance


def test_steady_outputs_are_checked_beside_a_random_one(net):
    mean = tf.nn.relu(net.input(16), name="mean")
    tf.add(mean, tf.random.normal([16]), name="sample")
    report = frozen(net.save(), outputs="mean,sample", verify=True).report
    assert (report.verification.status, report.verification.errors) == ("passed", {"mean": 0})
    assert "'sample'" in report.warnings[-1]
    assert "after rename_op" in refusal(net.save(), outputs="mean,sample", transforms=WRONG, verify=True)


def test_an_output_that_is_rarely_random_raises_no_alarm(net):
    x = net.input(1)
    for number in range(40):
        tf.less(tf.random.uniform([]) + x * 0, number / 40, name=f"y{number}")
    assert verdict(net.save()).status == "passed"


def test_state_is_compared_over_several_calls(net):
    total = v1.Variable(tf.zeros(4), name="total", use_resource=False)
    tf.identity(v1.assign_add(total, net.input(4)), name="y")
    tf.group(total.initializer, name="start")
    options = {"outputs": "y,start", "verify": True}
    assert frozen(net.save(), transforms="remove_device", **options).report.verification.errors == {"y": 0}
    # Starting from zeros, the first call gives the same.
    forgetful = "rename_op(old_op_name=AssignAdd, new_op_name=Assign)"
    assert "'y' is off by" in refusal(net.save(), transforms=forgetful, **options)


def test_many_signatures_are_all_checked(net):
    signatures = {}
    for number in range(40):
        x = v1.placeholder(tf.float32, [4])
        y = (tf.nn.relu if number == 37 else tf.sin)(x)
        signatures[f"s{number}"] = v1.saved_model.predict_signature_def({"x": x}, {"y": y})
    builder = v1.saved_model.Builder(str(path := net.folder / "saved"))
    builder.add_meta_graph_and_variables(v1.Session(), ["serve"], signatures)
    builder.save()
    options = {"output_format": "saved_model", "verify": True}
    assert len(transform_file(path, net.folder / "out", **options).verification.errors) == 40
    assert "after rename_op" in refusal(path, transforms=WRONG, **options)
