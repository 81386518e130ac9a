import pytest
import tensorflow as tf

BACKPORT = "backport_concatv2"


def test_the_axis_moves_to_the_front(net):
    result = net.transform(BACKPORT, tf.concat([net.input(2, 3), net.weights(2, 1)], 1, name="y"))
    assert result.wiring()["y"] == ("Concat", "y/axis", "x", "w")
    assert set(result["y"].attr) == {"N", "T"}
    result.assert_like_original()


def test_control_inputs_stay_at_the_end(net):
    x, axis = net.input(3), tf.constant(0, name="axis")
    with net.guarded(x):
        y = tf.raw_ops.ConcatV2(values=[x, x], axis=axis, name="y")
    assert net.transform(BACKPORT, y).wiring()["y"] == ("Concat", "axis", "x", "x", "^guard")


@pytest.mark.parametrize("fed", [False, True])
def test_an_int64_axis_is_converted_and_left_for_other_readers(net, fed):
    x = net.input(2, 3)
    axis = net.input(dtype=tf.int64, value=1) if fed else tf.constant(1, tf.int64)
    assert net.transform(BACKPORT, tf.raw_ops.ConcatV2(values=[x, x], axis=axis), y=axis).lacks("ConcatV2")
