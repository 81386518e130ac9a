import pytest
import tensorflow as tf

from support import graphs
from support.graphs import v1


def cut(net, name="cut", dtype=tf.float32):
    """A fed tensor of shape [?, 3] in the middle of the graph."""
    raw = v1.placeholder(tf.uint8, [None, 3], "raw")
    return net.feed(tf.cast(raw, dtype, name=name), net.random(5, 3, high=9.0, dtype=dtype))


def declared(result, name):
    assert result[name].op == "Placeholder"
    attrs = result[name].attr
    assert set(attrs) <= {"dtype", "shape"}
    shape = tf.TensorShape(attrs["shape"].shape if "shape" in attrs else None)
    return tf.as_dtype(attrs["dtype"].type), None if shape.rank is None else shape.as_list()


def test_what_the_outputs_reach_is_kept_in_order(net):
    x = cut(net)
    net.input(2, name="unread")
    tf.exp(x, name="unused")
    with net.guarded(x):
        y = tf.tanh(x, name="y")
    result = net.transform('strip_unused_nodes(type=float, shape="5,3")', y)
    assert result.names() == [name for name in result.before().names() if name not in ("raw", "unused")]
    result.assert_like_original()


def test_a_placeholder_keeps_its_type_and_takes_a_shape_that_fits(net):
    y = net.input(None, 3, value=net.random(2, 3)) * net.input(name="gain")
    result = net.transform('strip_unused_nodes(type=int32, shape="2,-1")', y=y)
    assert [declared(result, name) for name in ("x", "gain")] == [(tf.float32, [2, 3]), (tf.float32, [])]


@pytest.mark.parametrize("parameters", ['shape="7"', 'name=x, shape_for_name="2,4"'])
def test_a_shape_that_contradicts_a_placeholder_is_refused(net, parameters):
    assert "contradicts" in net.refusal(f"strip_unused_nodes({parameters})", y=net.input(2, 3))


def test_only_functions_that_are_called_are_kept(net):
    x = net.input(3)
    net.call(tf.exp, x, name="unused")
    result = net.transform("strip_unused_nodes", y=net.call(tf.tanh, x)[0])
    assert [function.signature.name for function in result.graph.library.function] == [
        result["call"].attr["f"].func.name
    ]


@pytest.mark.parametrize(
    ("parameters", "shape"),
    [
        ('type=float, shape="-1,3"', [None, 3]),
        ('type=float32, shape="5, 3"', [5, 3]),
        ('shape="-1,-1"', [None, None]),
        ('name=cut, shape_for_name="5,3"', [5, 3]),
        ('type=int32, shape="1", name=cut, type_for_name=float, shape_for_name="5,3"', [5, 3]),
    ],
)
def test_an_input_becomes_a_placeholder_of_the_given_shape(net, parameters, shape):
    result = net.transform(f"strip_unused_nodes({parameters})", tf.nn.relu(cut(net), name="y"))
    assert result.names() == ["cut", "y"]
    assert declared(result, "cut") == (tf.float32, shape)


def test_an_image_of_any_size_can_be_fed(net):
    image = tf.cast(v1.placeholder(tf.uint8, [1, None, None, 3], "raw"), tf.float32, name="image")
    y = net.conv(net.feed(image, net.random(1, 5, 7, 3)))
    result = net.transform('strip_unused_nodes(type=float, shape="1,-1,-1,3")', y=y)
    assert result.lacks("Cast")
    assert declared(result, "image") == (tf.float32, [1, None, None, 3])


@pytest.mark.parametrize("parameters", ["", "type=float", "name=cut, type_for_name=float"])
def test_without_a_shape_the_placeholder_is_not_a_scalar(net, parameters):
    result = net.transform(f"strip_unused_nodes({parameters})", y=tf.nn.relu(cut(net)))
    assert result.lacks("Cast")
    assert declared(result, "cut") == (tf.float32, None)


@pytest.mark.parametrize("dtype", [tf.int32, tf.int64, tf.half, tf.bool])
def test_without_a_type_an_input_keeps_its_own(net, dtype):
    result = net.transform("strip_unused_nodes", y=cut(net, dtype=dtype))
    assert declared(result, "cut")[0] == dtype


def test_the_type_of_an_input_may_come_from_its_op(net):
    result = net.transform("strip_unused_nodes", y=net.feed(tf.less(net.weights(2), 0.0, name="cut"), [True, False]))
    assert declared(result, "cut")[0] == tf.bool


def test_each_input_takes_its_own_type_and_shape(net):
    a, b, c = cut(net, "a", tf.int32), cut(net, "b", tf.half), cut(net, "c")
    result = net.transform(
        'strip_unused_nodes(type=float, shape="5,3", name=a, type_for_name=int32, shape_for_name="-1,3",'
        ' name=b, type_for_name=half, shape_for_name="5,-1")',
        a_out=a,
        b_out=b,
        c_out=c,
    )
    assert [declared(result, name) for name in "abc"] == [
        (tf.int32, [None, 3]),
        (tf.half, [5, None]),
        (c.dtype, [5, 3]),
    ]


def test_a_listed_placeholder_with_default_becomes_a_placeholder(net):
    training = net.feed(v1.placeholder_with_default(False, [], name="training"), True)
    result = net.transform("strip_unused_nodes", y=net.input(3) * tf.cast(training, tf.float32))
    assert declared(result, "training")[0] == tf.bool
    assert result.lacks("Const")


@pytest.mark.parametrize("ports", [(0, 1), (1,)])
def test_each_listed_port_of_a_node_can_be_fed(net, ports):
    spec = {"output_types": [tf.float32, tf.float32], "output_shapes": [[2, 4], [2, 1]]}
    iterator = tf.raw_ops.IteratorV2(shared_name="", container="", **spec)
    batch = tf.raw_ops.IteratorGetNext(iterator=iterator, name="batch", **spec)
    fed = [net.feed(batch[port]) for port in ports]
    result = net.transform("strip_unused_nodes", y=fed[0] * fed[-1], inputs=[tensor.name for tensor in fed])
    assert result.lacks("IteratorV2")
    assert result["batch"].op == "IdentityN"
    assert [result[name].op for name in result["batch"].input] == ["Placeholder", "Placeholder"]


def test_a_scalar_placeholder_is_still_a_scalar_on_import(net):
    result = net.transform("strip_unused_nodes", y=net.input(2, 4) * net.input(name="gain"))
    assert graphs.load(result.graph).get_tensor_by_name("gain:0").shape.rank == 0


def test_colocation_with_a_stripped_node_is_dropped(net):
    x = net.input(3)
    with v1.colocate_with(tf.exp(x, name="unused")):
        y = tf.nn.relu(x, name="y")
    assert net.transform("strip_unused_nodes", y).names() == ["x", "y"]


def test_a_trailing_comma_in_the_inputs_is_ignored(net):
    assert net.transform("strip_unused_nodes", y=cut(net), inputs=["cut", ""]).names() == ["cut", "y"]


def test_misspelt_ends_are_refused_by_name(net):
    y = tf.tanh(net.input(2, 4))
    assert "logitz" in net.refusal("strip_unused_nodes", "logitz")
    assert "imagez" in net.refusal("strip_unused_nodes", y, inputs=["imagez"])


@pytest.mark.parametrize(
    ("parameters", "named"),
    [
        ("type=floot", "floot"),
        ('shape=""', "shape"),
        ('shape="1,two"', "two"),
        ('shape="-2,3"', "shape"),
        ("type=float, type=int32", "type"),
        ("shape=1, shape=2", "shape"),
        ("name=cut, type_for_name=float, type_for_name=int32", "type_for_name"),
        ("name=cut, shape_for_name=1, shape_for_name=2", "shape_for_name"),
    ],
)
def test_bad_parameters_are_refused(net, parameters, named):
    assert named in net.refusal(f"strip_unused_nodes({parameters})", y=cut(net), error=ValueError)
