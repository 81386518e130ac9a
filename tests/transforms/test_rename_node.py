import pytest
import tensorflow as tf

from support import graphs


def rename(old, new):
    return f'rename_node(old_node_name="{old}", new_node_name="{new}")'


def test_data_and_control_edges_follow(net):
    x = net.input(2, 3)
    first, second = tf.unstack(x, name="rows")
    with tf.control_dependencies([first]):
        waiting = tf.exp(x, name="rows_again")
    result = net.transform(rename("rows", "scope/parts"), tf.add(first, second, name="y"), waiting)
    assert result["y"].input == ["scope/parts", "scope/parts:1"]
    assert result["rows_again"].input == ["x", "^scope/parts"]
    result.assert_like_original()


def test_colocation_follows(net):
    result = net.transform(rename("w", "kernel"), y=net.frozen(net.weights(3)))
    assert result["w/read"].attr["_class"].list.s == [b"loc:@kernel"]


def test_the_new_name_may_be_listed(net):
    tf.exp(net.input(3, name="old_input"), name="old_output")
    transforms = f"{rename('old_input', 'x')} {rename('old_output', 'y')} strip_unused_nodes"
    result = net.apply(transforms, "y", inputs=["x"])
    assert result.wiring() == {"x": ("Placeholder",), "y": ("Exp", "x")}


def test_a_listed_node_stays_listed_under_its_new_name(net):
    logits = tf.exp(net.input(3), name="logits")
    assert net.apply(rename("logits", "y"), logits).names() == ["x", "y"]
    result = net.apply(f"{rename('logits', 'y')} strip_unused_nodes", logits)
    assert (result.names(), result.report.outputs) == (["x", "y"], ["y"])


def test_a_renamed_input_is_neither_removed_nor_merged(net):
    offset, gain = tf.constant(1.0, name="offset"), tf.constant(1.0, name="gain")
    features = tf.identity(net.input(3), name="features")
    transforms = (
        f"{rename('offset', 'shift')} {rename('features', 'f')} remove_nodes(op=Identity) merge_duplicate_nodes"
    )
    result = net.apply(transforms, tf.add(features * gain, offset, name="y"), inputs=["features", "offset"])
    (found,) = graphs.evaluate(result.graph, ["y"], {"f:0": [1.0, 2.0, 3.0], "shift:0": 5.0})
    assert list(found) == [6, 7, 8]


@pytest.mark.parametrize(
    ("old", "new", "named"),
    [
        ("hidden", "image", "image"),
        ("hidden", "hidden", "hidden"),
        ("ghost", "other", "ghost"),
        ("hidden", "a b", "a b"),
        ("hidden", "a:1", "a:1"),
        ("hidden", "^a", "^a"),
    ],
)
def test_a_bad_name_is_refused(net, old, new, named):
    assert named in net.refusal(rename(old, new), y=tf.exp(net.input(3, name="image"), name="hidden"))
