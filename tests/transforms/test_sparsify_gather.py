import numpy as np
import pytest
import tensorflow as tf

from support import graphs
from support.graphs import v1

SPARSIFY = "sparsify_gather"
TABLE = np.float32([[0.5], [0.0], [-2.0], [9e-6], [2e-5], [0.0]])


def gather(net, table, dtype=tf.int64, name="g", op="GatherV2"):
    ids = net.input(2, 3, name="ids", dtype=dtype, value=[[0, 1, 2], [3, 4, 2]])
    axis = {"axis": 0} if op == "GatherV2" else {}
    return getattr(tf.raw_ops, op)(params=table, indices=ids, name=name, **axis)


def constant(values=TABLE):
    return tf.identity(tf.constant(values, name="w"), name="w/read")


def sparsify(net, *outputs):
    return net.transform(SPARSIFY, tf.no_op("group_deps"), *outputs)


def checkpoint(net):
    """Saves all variables, and returns the transform that reads them."""
    saver = v1.train.Saver()
    with graphs.session() as run:
        run.run([variable.initializer for variable in v1.global_variables()])
        prefix = saver.save(run, str(net.folder / "model"), write_meta_graph=False)
    return f'{SPARSIFY}(input_checkpoint="{prefix}")'


@pytest.mark.parametrize("op", ["Gather", "GatherV2"])
def test_a_table_becomes_a_lookup_of_its_non_zero_rows(net, op):
    result = sparsify(net, gather(net, constant(), op=op))
    assert result.value("w/indices").tolist() == [0, 2, 4]
    assert result.wiring()["g"] == ("ExpandDims", "g/LookupTableFind", "g/ExpandDims/Const")
    assert result["group_deps"].input == ["^w/InitializeTable"]
    result.assert_like_original()


def test_a_table_of_zeros_stores_one_pair(net):
    result = sparsify(net, gather(net, constant(TABLE * 0)))
    assert (result.value("w/indices").tolist(), result.value("w/values").tolist()) == ([0], [0.0])


@pytest.mark.parametrize(("parameter", "name"), [("", "group_deps"), ("group_init_node=setup", "setup")])
def test_the_initialiser_is_created_and_may_be_listed(net, parameter, name):
    result = net.apply(f"{SPARSIFY}({parameter}) strip_unused_nodes", name, gather(net, constant()))
    assert result.wiring()[name] == ("NoOp", "^w/InitializeTable")
    graphs.assert_close(result.before().run("g"), result.run())


def test_without_a_match_the_initialiser_is_created_and_output_shapes_go(net):
    def annotate(graph):
        graph.node[-1].attr["_output_shapes"].list.shape.add().dim.add(size=3)

    result = net.transform(SPARSIFY, y=net.input(3), edit=annotate)
    assert result["group_deps"].op == "NoOp"
    assert "_output_shapes" not in result["y"].attr


def test_tables_of_another_shape_type_or_axis_are_skipped(net):
    outputs = [gather(net, constant(table)) for table in (np.tile(TABLE, 2), TABLE[:, 0], TABLE.astype(float))]
    outputs.append(tf.gather(constant(), net.input(1, dtype=tf.int64, value=[0]), axis=1))
    assert sparsify(net, *outputs).unchanged()


def test_int32_ids_are_cast(net):
    assert sparsify(net, gather(net, constant(), tf.int32)).lacks("GatherV2")


def test_two_gathers_share_one_table(net):
    table = constant()
    result = sparsify(net, gather(net, table), gather(net, table))
    assert (result.ops()["HashTable"], result.ops()["LookupTableFind"]) == (1, 2)
    assert "w" not in result


def test_the_table_stays_for_other_readers(net):
    table = constant()
    assert sparsify(net, gather(net, table), tf.exp(table)).lacks("GatherV2")


def test_a_variable_is_read_from_the_checkpoint_and_leaves_the_save(net):
    table = v1.Variable(TABLE, name="w", use_resource=False)
    v1.Variable([1.0], name="other", use_resource=False)
    y = gather(net, table.value())
    transforms = checkpoint(net)
    v1.Variable([2.0], name="never_restored", use_resource=False)
    tf.raw_ops.VariableV2(shape=[1], dtype=tf.float32, name="never_assigned")
    result = net.apply(transforms, y)
    assert not {"w", "w/read", "w/Assign", "w/initial_value"} & set(result.names())
    assert result.ops()["RestoreV2"] == 1
    graphs.assert_close([TABLE[net.feeds["ids:0"]]], result.run("group_deps", "g"))
    saved = str(net.folder / "saved_again")
    with graphs.session(graphs.load(result.graph)) as run:
        run.run("other/Assign")
        run.run("save/SaveV2", {"save/Const:0": saved})
    assert tf.train.list_variables(saved) == [("other", [1])]


def test_a_part_of_a_variable_is_read_by_its_slice(net):
    whole = np.concatenate([TABLE, TABLE[::-1]])
    options = {"partitioner": v1.fixed_size_partitioner(2), "use_resource": False}
    parts = v1.get_variable("w", whole.shape, initializer=tf.constant(whole), **options)
    y = gather(net, list(parts)[1].value())
    result = net.apply(checkpoint(net), y)
    assert result.value("w/part_1/indices").tolist() == [1, 3, 5]
    graphs.assert_close([TABLE[::-1][net.feeds["ids:0"]]], result.run("group_deps", "g"))


def test_a_variable_needs_a_checkpoint_and_a_restore_entry(net):
    v1.Variable([1.0], name="other", use_resource=False)
    transforms = checkpoint(net)
    y = gather(net, v1.Variable(TABLE, name="embedding", use_resource=False).value())
    assert "embedding" in net.refusal(transforms, y)
    v1.train.Saver()
    assert "input_checkpoint" in net.refusal(SPARSIFY, y)
