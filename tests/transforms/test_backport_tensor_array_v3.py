import tensorflow as tf

from support import graphs
from support.net import switch_and_merge

BACKPORT = "backport_tensor_array_v3"
ops = tf.raw_ops


def assert_backported(result):
    assert not [op for op in result.ops() if op.startswith("TensorArray") and not op.endswith("V2")]
    assert result.graph.versions.producer < 26


def test_the_flow_output_is_replaced_by_a_constant(net):
    handle, flow = ops.TensorArrayV3(size=1, dtype=tf.float32, name="array")
    flow = ops.TensorArrayWriteV3(handle=handle, index=0, value=net.input(3), flow_in=flow, name="write")
    y = ops.TensorArrayReadV3(handle=handle, index=0, flow_in=flow, dtype=tf.float32)
    result = net.transform(BACKPORT, y, edit=graphs.without_defaults)
    assert_backported(result)
    assert result["write"].input[3] == "array/replacement_flow_node"
    assert result.value("array/replacement_flow_node") == 1.0
    result.assert_like_original()


def test_every_op_of_the_family_is_backported(net):
    x = net.input(4, 3)
    with switch_and_merge():
        rows = tf.TensorArray(tf.float32, 4, clear_after_read=False).unstack(x)
        halves = tf.TensorArray(tf.float32, 2).split(x, [2, 2])
        outputs = {"stacked": rows.stack(), "size": rows.size(), "joined": halves.concat()}
        (gradient,) = tf.gradients(tf.square(outputs["stacked"]), x)
        tf.TensorArray(tf.float32, 1).close()
    result = net.transform(BACKPORT, gradient, **outputs)
    assert_backported(result)
    assert {"TensorArrayGradV2", "TensorArraySplitV2", "TensorArrayCloseV2"} <= result.ops().keys()
    assert b"identical_element_shapes" not in result.graph.SerializeToString()


def test_the_nodes_that_carry_the_handle_are_retyped(net):
    def row_by_row(row):
        return tf.map_fn(tf.tanh, row)

    x, flag = net.input(4, 3), net.flag(True)
    with switch_and_merge():
        rows = tf.TensorArray(tf.float32, 4).unstack(x)
        chosen = tf.cond(flag, lambda: rows.read(1), lambda: rows.read(2))
        y = tf.map_fn(row_by_row, x)
    assert_backported(net.transform(BACKPORT, y=y, chosen=chosen))


def test_a_graph_without_arrays_keeps_its_version(net):
    result = net.transform(BACKPORT, y=net.input())
    assert result.graph.versions == result.before().graph.versions
