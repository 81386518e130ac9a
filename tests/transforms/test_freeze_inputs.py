import numpy as np
import pytest
import tensorflow as tf

from support import graphs
from support.graphs import v1


@pytest.mark.parametrize(
    ("shape", "text", "expected"),
    [
        ([], "false", np.False_),
        (None, "True", np.True_),
        ([], "-1.5e-2", np.float32(-0.015)),
        ([], "0.5", np.float16(0.5)),
        ([], "9007199254740993", np.int64(2**53 + 1)),
        ([2, 2], "7", np.full([2, 2], 7, np.uint8)),
        ([None], '"1, 2,3"', np.int32([1, 2, 3])),
        ([None, 2], '"1,2,3,4"', np.float64([[1, 2], [3, 4]])),
        (None, '"1,0"', np.array([True, False])),
        ([1], '"a, b"', np.array([b"a, b"], object)),
    ],
)
def test_the_placeholder_becomes_a_constant_of_its_type_and_shape(net, shape, text, expected):
    pinned = v1.placeholder(tf.as_dtype(expected.dtype), shape, name="pinned")
    result = net.apply(f"freeze_inputs(name=pinned, value={text})", y=pinned)
    assert result["pinned"].op == "Const"
    graphs.assert_close([expected], result.run(), 0)


def test_several_inputs_are_pinned_and_are_inputs_no_more(net):
    gain = net.feed(v1.placeholder_with_default(tf.constant(5.0, name="default"), [], name="gain"), 2)
    y = net.input(3) * gain + net.input(name="shift", value=1)
    result = net.apply("freeze_inputs(name=gain, value=2, name=shift, value=1) strip_unused_nodes fold_constants", y=y)
    assert result.report.inputs == ["x"]
    assert result.ops()["Placeholder"] == 1
    assert "default" not in result
    graphs.assert_close(result.before().run(), graphs.evaluate(result.graph, ["y"], {"x:0": net.feeds["x:0"]}))


def test_a_pinned_flag_lets_fold_constants_choose_the_branch(net):
    x = net.input(3)
    y = net.cond(net.flag(False), lambda: tf.sin(x), lambda: tf.cos(x))
    result = net.apply("freeze_inputs(name=flag, value=false) fold_constants", y=y)
    assert result.lacks("Sin", "Switch", "Merge")
    graphs.assert_close(result.before().run(), graphs.evaluate(result.graph, ["y"], {"x:0": net.feeds["x:0"]}))


@pytest.mark.parametrize(
    ("parameters", "named"),
    [
        ("name=nope, value=1", "nope"),
        ("name=y, value=1", "'y'"),
        ("name=flag", "value"),
        ("value=1", "name"),
        ("name=flag, name=bytes, value=1", "value"),
        ("name=flag, value=maybe", "maybe"),
        ("name=bytes, value=256", "256"),
        ("name=bytes, value=-1", "-1"),
        ("name=bytes, value=1.5", "1.5"),
        ('name=bytes, value="1,2,3"', "1,2,3"),
    ],
)
def test_a_bad_request_is_refused(net, parameters, named):
    pixels = net.input(2, name="bytes", dtype=tf.uint8)
    assert named in net.refusal(f"freeze_inputs({parameters})", y=tf.where(net.flag(True), pixels, pixels))
