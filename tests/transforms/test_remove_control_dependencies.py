import tensorflow as tf

REMOVE = "remove_control_dependencies"


def test_control_inputs_go_and_nothing_else(net):
    x = net.input(3)
    with net.guarded(x):
        y = tf.add(x, net.weights(3), name="y")
    result = net.transform(REMOVE, y)
    assert (result["y"].input, result["w"].input) == (["x", "w"], [])
    assert result.names() == result.before().names()
    result.assert_like_original()


def test_only_edges_that_hold_a_node_in_its_loop_stay(net):
    def step(h):
        factor = tf.constant(2.0, name="factor")
        with net.guarded(h):
            return tf.multiply(h, factor, name="product")

    result = net.transform(REMOVE, y=net.loop(step, net.input(3)))
    assert result["while/factor"].input == result.before()["while/factor"].input != []
    assert not result.waits_for("y", "while/guard")


def test_constants_stay_tied_to_their_branch(net):
    flags = net.flag(True, "on"), net.flag(False, "off")
    y = tf.stack([net.cond(flag, lambda: tf.constant(2.0), lambda: tf.constant(-3.0)) for flag in flags])
    assert net.transform(REMOVE, y=y).unchanged()


def test_a_tensor_from_outside_stays_tied_to_its_branch(net):
    x, flag = net.input(3), net.flag(False)
    branches = []
    for port, gain in zip(tf.raw_ops.Switch(data=flag, pred=flag), (2.0, 3.0), strict=True):
        scaled = x * gain
        with tf.control_dependencies([tf.identity(port)]):
            branches.append(tf.identity(scaled))
    assert net.transform(REMOVE, y=tf.raw_ops.Merge(inputs=branches).output).unchanged()
