"""The care that the graph and the rewriter take once, tried through every transform."""

import numpy as np
import pytest
import tensorflow as tf

from support import graphs
from support.net import CPU, IMAGE
from support.sites import REWRITING_SITES, SITES, entry

every_transform = pytest.mark.parametrize("site", SITES, ids=str)
every_rewrite = pytest.mark.parametrize("site", REWRITING_SITES, ids=str)

MYSTERY = """
library { function {
  signature { name: "Mystery" input_arg { name: "a" type: DT_FLOAT } output_arg { name: "b" type: DT_FLOAT } }
  node_def { name: "body" op: "Softsign" input: "a" attr { key: "T" value { type: DT_FLOAT } } }
  ret { key: "b" value: "body:activations:0" }
} }
"""


def build(net, site):
    """Builds x -> site -> y, and returns the ops of the site."""
    x = entry(net)
    start = len(x.graph.get_operations())
    tf.identity(site.build(net, x), name="y")
    return x.graph.get_operations()[start:-1]


def shaped(image):
    """Without the depth of its input, a convolution cannot be told from a grouped one, which some kernels lack."""
    return tf.ensure_shape(image, IMAGE)


def float_tensors(ops):
    """Leaves out the flow of a TensorArray, which only orders its ops and has no defined value."""
    firsts = (op.outputs[0] for op in ops if op.outputs and op.type != "TensorArrayWriteV3")
    return [tensor for tensor in firsts if tensor.dtype == tf.float32]


@every_transform
def test_a_listed_output_keeps_its_name_and_value(net, site):
    for tensor in float_tensors(build(net, site)):
        assert tensor.op.name in site.transform(net, "y:0", tensor.name)


@every_rewrite
def test_a_listed_input_is_still_read(net, site):
    for tensor in float_tensors(build(net, site)):
        net.feeds = {"x:0": net.feeds["x:0"]}
        (value,) = graphs.evaluate(tensor.graph.as_graph_def(), [tensor.name], net.feeds)
        net.feed(tensor, value * np.float32(0.75))
        assert tensor.op.name in site.transform(net, "y", inputs=["x:0", tensor.name])


@every_transform
def test_a_rewrite_stays_inside_its_loop(net, site):
    def step(h):
        return site.build(net, shaped(h))[:, :8, :8, :2] / 4.0

    result = site.transform(net, y=net.loop(step, entry(net), times=2))
    if site.marker and site.name != "sparsify_gather":  # Its table is outside the loop, behind an Enter.
        assert site.rewrites(result) == 1


@every_rewrite
def test_a_control_input_on_any_node_is_inherited(net, site):
    built = build(net, site)
    net.guard(tf.identity(built[0].graph.get_tensor_by_name("x:0")))
    plain = site.apply(net, "y").before()
    for name in (op.name for op in built if plain.waits_for("y", op.name)):
        result = site.apply(net, "y", edit=lambda graph, name=name: graphs.node(graph, name).input.append("^guard"))
        assert result.waits_for("y", "guard") or result.waits_for("group_deps", "guard"), name


@every_rewrite
def test_devices_are_inherited(net, site):
    x = entry(net)
    with tf.device(CPU):
        y = site.build(net, x)
    result = site.transform(net, y=y)
    assert site.rewrites(result) == 1
    # A folded constant has no device, and a Print replaces nothing.
    unplaced = {node.name for node in result.graph.node if node.device != CPU and node.op not in ("Const", "Print")}
    assert unplaced == {"group_deps", "x", "y"}


@every_transform
def test_colocation_names_only_nodes_that_exist(net, site):
    def colocate(graph):
        graphs.node(graph, "y").attr["_class"].list.s.extend(f"loc:@{name}".encode() for name in targets)

    targets = ["old_name", *(op.name for op in build(net, site))]
    result = site.transform(net, "y", edit=colocate)
    assert {group.decode().removeprefix("loc:@") for group in result["y"].attr["_class"].list.s} <= set(result.names())


@every_rewrite
def test_generated_names_give_way_to_existing_ones(net, site):
    def occupy(graph):
        for name in taken:
            graph.node.add().CopyFrom(graphs.node(graph, "x"))
            graph.node[-1].name = name

    build(net, site)
    plain = site.apply(net, "y")
    taken = sorted(set(plain.names()) - set(plain.before().names()))
    result = site.transform(net, "y", inputs=["x", *taken], edit=occupy)
    assert site.rewrites(result) == 1
    assert all(result[name].op == "Placeholder" for name in taken)


@every_transform
def test_omitted_attributes_change_nothing(net, site):
    build(net, site)
    assert site.transform(net, "y", edit=graphs.without_defaults).wiring() == site.apply(net, "y").wiring()


@every_rewrite
def test_other_readers_see_what_they_saw(net, site):
    for index, tensor in enumerate(float_tensors(build(net, site))):
        name = f"reader_{index}"

        def add_reader(graph, name=name, tensor=tensor):
            reader = graph.node.add(name=name, op="Neg", input=[tensor.op.name])
            reader.attr["T"].type = tf.float32.as_datatype_enum

        assert name in site.transform(net, "y", name, edit=add_reader)


@every_rewrite
def test_every_branch_off_one_tensor_is_rewritten(net, site):
    x = entry(net)
    assert site.rewrites(site.transform(net, **{name: site.build(net, x) for name in "abc"})) == 3


@every_rewrite
def test_an_illegal_cycle_is_refused_by_name(net, site):
    def close_ring(graph):
        graphs.node(graph, "ring_a").input[1] = "ring_b"

    x = entry(net)
    y = site.build(net, tf.add(tf.add(x, x, name="ring_a"), x, name="ring_b"))
    assert "ring_" in net.refusal(site.text(net), y=y, edit=close_ring)


@pytest.mark.parametrize("kind", ["custom_op", "function"])
@every_transform
def test_unknown_ops_are_opaque_and_stateful(net, site, kind):
    def retype(graph, old, new):
        for node in graph.node:
            if node.op == old:
                node.op = new

    def disguise(graph):
        retype(graph, "Softsign", "Mystery")
        if kind == "function":
            graph.library.MergeFrom(graphs.parse(MYSTERY).library)

    constant = net.weights(2)
    twins = [tf.nn.softsign(constant) for _ in range(2)]
    y = tf.nn.softsign(site.build(net, shaped(tf.nn.softsign(entry(net)))))
    result = site.apply(net, y=y, z=tf.stack(twins), edit=disguise)
    inlined = kind == "function" and site.name == "inline_partitionedcall"
    renamed = kind == "function" and site.name == "obfuscate_names"
    mystery = result.graph.library.function[0].signature.name if renamed else "Mystery"
    assert result.ops()["Softsign" if inlined else mystery] == 4
    assert not site.marker or site.rewrites(result) == 1
    for graph in (result.graph, result.request.graph):
        retype(graph, "Mystery", "Softsign")
    graphs.assert_close(result.before().run(), result.run(), site.tolerance)
