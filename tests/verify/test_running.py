"""Models run as users run them, in processes that can be stopped and that leave nothing behind."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from tensorflow.compiler.tf2xla.python import xla

from models.saving import frozen, refusal, v2_saved_model
from support.graphs import v1
from verify.verdicts import verdict


def grouped_convolution(net, channels=2):
    """Without oneDNN, TensorFlow fuses this and a BiasAdd into a kernel that cannot run."""
    return net.conv(net.input(1, 4, 4, 2 * channels), net.weights(3, 3, channels, 8))


SIX_AXES = (2, 2, 2, 2, 8, 1)  # Too many for oneDNN's Softmax.


@pytest.mark.parametrize("channels", [2, 4096], ids=["small_weights", "large_weights"])
def test_a_result_that_the_default_optimisers_break_is_refused(net, channels):
    tf.identity(tf.raw_ops.Sub(x=grouped_convolution(net, channels), y=net.weights(8)), "y")
    transforms = "rename_op(old_op_name=Sub, new_op_name=BiasAdd)"
    assert "does not run" in refusal(net.save(), transforms=transforms, verify=True)


def test_an_original_that_the_optimisers_break_is_run_without_them(net):
    h = tf.nn.bias_add(grouped_convolution(net), net.weights(8))
    tf.raw_ops.Softmax(logits=tf.reshape(h, SIX_AXES), name="y")
    report = frozen(net.save(), transforms="remove_device", verify=True).report
    assert report.verification.status == "passed"
    assert "default optimisers" in report.warnings[-1]


def test_a_result_that_fails_only_with_onednn_is_refused_unless_the_original_did(net):
    tf.identity(tf.raw_ops.OnesLike(x=net.input(*SIX_AXES)), name="y")
    transforms = "rename_op(old_op_name=OnesLike, new_op_name=Softmax)"
    assert "does not run with oneDNN on" in refusal(net.save(), transforms=transforms, verify=True)
    tf.raw_ops.Softmax(logits=net.input(*SIX_AXES, name="logits"), name="z")
    assert verdict(net.save(), transforms=transforms).errors == pytest.approx({"y": 0, "z": 0}, abs=1e-6)


def test_an_original_that_runs_only_with_onednn_is_checked_with_it(net):
    tf.identity(net.conv(net.input(1, 4, 4, 4), data_format="NCHW"), name="y")
    report = frozen(net.save(), verify=True).report
    assert report.verification.status == "passed"
    assert "fails with oneDNN off" in report.warnings[-1]


def test_a_module_from_jax_is_run(tmp_path):
    module = """func.func public @main(%x: tensor<4xf32>) -> tensor<4xf32> {
      %y = stablehlo.abs %x : tensor<4xf32>
      return %y : tensor<4xf32>
    }"""
    options = {"version": 9, "module": module, "Tout": [tf.float32], "Sout": [[4]], "platforms": ["CPU"]}
    path = v2_saved_model(tmp_path, lambda x: {"y": xla.call_module([x], **options)[0]}, tf.TensorSpec([4], name="x"))
    assert verdict(path).errors == {"y": 0}


def test_an_error_does_not_quote_a_file_that_the_model_read(net):
    (private := net.folder / "private.txt").write_text("secret")
    tf.add(net.input(2), tf.strings.to_number(tf.io.read_file(str(private))), name="y")
    reason = frozen(net.save()).report.verification.reason
    assert "INVALID_ARGUMENT" in reason
    assert "secret" not in reason


def python(script, *arguments):
    return subprocess.Popen([sys.executable, "-c", script, *arguments], stdout=subprocess.PIPE, stderr=subprocess.PIPE)


def test_a_forked_child_and_its_parent_can_both_go_on_verifying(net):
    tf.identity(net.dense(net.input(2, 4)), name="y")
    script = """if True:
        import os, sys, graph_transforms
        check = lambda: graph_transforms.transform_file(sys.argv[1], f"{sys.argv[1]}.{os.getpid()}", verify=True)
        check()
        child = os.fork()
        check()
        sys.exit(child and os.waitpid(child, 0)[1] != 0)"""
    with python(script, net.save()) as process:
        assert process.wait(120) == 0, process.stderr.read()


def status_of(pid):
    """The state and the processor time in ticks; a process that is gone counts as a zombie."""
    try:
        fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    except OSError:
        return "Z", 0
    return fields[0], int(fields[11])


def wait_for(condition):
    deadline = time.monotonic() + 50
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return value


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_stopping_a_call_ends_a_model_that_never_would(net, number):
    tf.identity(
        v1.while_loop(lambda y: y < 2, lambda y: [tf.sin(y)], [net.input()], return_same_structure=True)[0], "y"
    )
    script = "import sys, graph_transforms; graph_transforms.transform_file(*sys.argv[1:], outputs='y')"
    with python(script, net.save(), net.folder / "out.pb") as process:
        children = Path(f"/proc/{process.pid}/task/{process.pid}/children")
        wait_for(lambda: any(status_of(pid)[1] > os.sysconf("SC_CLK_TCK") for pid in children.read_text().split()))
        runners = children.read_text().split()
        process.send_signal(number)
        errors = process.communicate(timeout=30)[1]
    assert (b"KeyboardInterrupt" in errors) == (number == signal.SIGINT)
    wait_for(lambda: all(status_of(pid)[0] == "Z" for pid in runners))
    assert not (net.folder / "out.pb").exists()


def test_a_right_result_passes_where_the_optimisers_get_the_original_wrong(net):
    def branch(value):
        return lambda: net.call(lambda _: tf.constant(value), x)[0]

    x = net.input(3)
    tf.stack([net.cond(net.flag(value), branch(2.0), branch(3.0)) for value in (True, False)], name="y")
    np.savez(inputs := net.folder / "inputs.npz", **net.feeds)
    assert verdict(net.save(), outputs="y", transforms="inline_partitionedcall", verify_inputs=inputs).errors == {
        "y": 0
    }


@pytest.mark.parametrize("writer", ["CPU", "GPU"])
def test_no_implementation_that_tensorflow_might_choose_may_write_a_file(tmp_path, writer):
    def implementation(device):
        def negate(x):
            if device == writer:
                tf.io.write_file(str(tmp_path / "written"), "text")
            return -x

        marks = {"api_implements": "negation", "api_preferred_device": device}
        return tf.function(negate, autograph=False, experimental_attributes=marks)

    def predict(x):
        implementation("CPU").get_concrete_function(x).add_to_graph()
        return {"y": implementation("GPU")(x)}

    path = v2_saved_model(tmp_path, predict, tf.TensorSpec([4], name="x"))
    assert "WriteFile" in refusal(path, verify=True)
    assert not (tmp_path / "written").exists()


def test_an_output_without_values_is_not_passed_in_silence(net):
    x = net.input(4)
    tf.negative(x, name="y"), tf.sqrt(x - 5, name="root"), tf.identity(tf.boolean_mask(x, x > 5), name="large")
    [warning] = frozen(net.save(), outputs="y,root,large", verify=True).report.warnings
    assert "not compared: 'root', 'large'" in warning


def test_two_random_numbers_do_not_cancel(net):
    tf.identity((tf.random.uniform([4]) - tf.random.uniform([4])) * net.input(4), name="y")
    assert "random" in refusal(net.save(), verify=True)
