"""Folding, freezing and verifying never let a model write files or call out."""

import numpy as np
import pytest
import tensorflow as tf

from models import saving
from models.saving import frozen
from support import graphs
from support.graphs import v1

NO_SUCH_PLACE = "no-such-scheme://vocabulary.txt"
WRITES = {
    "WriteFile": lambda path: tf.io.write_file(path, "text"),
    "SaveV2": lambda path: tf.raw_ops.SaveV2(prefix=path, tensor_names=["a"], shape_and_slices=[""], tensors=[1.0]),
    "PrintV2": lambda path: tf.raw_ops.PrintV2(input="text", output_stream=f"file://{path}"),
    "DebugIdentityV2": lambda path: tf.raw_ops.DebugIdentityV2(input=1.0, debug_urls=[f"file://{path}"]),
    "DebugIdentity": lambda path: tf.raw_ops.DebugIdentity(input=1.0, tensor_name="a:0", debug_urls=[f"file://{path}"]),
}


@pytest.fixture
def outside(tmp_path):
    """A path for a model to write to, whose folder must stay empty."""
    (tmp_path / "outside").mkdir()
    yield str(tmp_path / "outside/file")
    assert not list((tmp_path / "outside").iterdir())


def after(action, value):
    with tf.control_dependencies([action]):
        return tf.identity(value)


def why_not_verified(path, **options):
    message = saving.refusal(path, verify=True, **options)
    assert "not verified" in message
    return message


@pytest.mark.parametrize("op", WRITES)
@pytest.mark.parametrize("place", ["graph", "function", "branch"])
def test_an_op_that_writes_is_kept_but_never_run(net, outside, op, place):
    def write():
        return after(WRITES[op](outside), 1.0)

    value = {
        "graph": write,
        "function": lambda: net.call(write)[0],
        "branch": lambda: v1.cond(tf.constant(True), write, lambda: 2.0),
    }
    tf.add(net.input(2), value[place]() * 2, name="y")
    assert op in saving.all_ops(frozen(net.save(), outputs="y", transforms="fold_constants").graph)
    assert op in why_not_verified(net.save(), outputs="y")


def test_an_op_that_writes_off_the_path_to_the_outputs_is_no_obstacle(net, outside):
    tf.io.write_file(outside, "text")
    saving.checkpoint(net, net.input(2) * saving.variable(2)).freeze()


@pytest.mark.parametrize("when", ["restoring", "initialising"])
def test_loading_a_model_does_not_run_its_writes(net, outside, when):
    table = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer([1], [2.0]), 0.0)
    write = tf.io.write_file(outside, "text")
    y = table.lookup(net.input(2, dtype=tf.int32)) * saving.variable(2)
    path = saving.v1_saved_model(net, y, main_op=v1.tables_initializer()).path
    with saving.editing(path) as meta:
        name = meta.saver_def.restore_op_name if when == "restoring" else "init_all_tables"
        graphs.node(meta.graph_def, name).input.append(f"^{write.name}")
    assert "WriteFile" in why_not_verified(path)


def test_folding_does_not_put_a_local_file_into_the_graph(net):
    (net.folder / "private.txt").write_text("private words")
    pattern = str(net.folder / "private.*")
    result = net.apply(
        "fold_constants optimize_for_inference",
        text=tf.io.read_file(str(net.folder / "private.txt")),
        names=tf.io.matching_files(pattern),
    )
    assert b"private words" not in result.graph.SerializeToString()
    assert result.ops().keys() >= {"ReadFile", "MatchingFiles"}


def test_folding_does_not_read_a_vocabulary(net):
    (path := net.folder / "vocabulary.txt").write_text("word\n")
    remapping = tf.raw_ops.GenerateVocabRemapping(
        new_vocab_file=str(path), old_vocab_file=str(path), new_vocab_offset=0, num_new_vocab=1
    )
    assert "GenerateVocabRemapping" in net.apply("fold_constants", y=remapping[0]).ops()


@pytest.mark.parametrize("verify", [False, None])
def test_a_graph_inside_a_serialised_dataset_is_not_run(net, outside, verify):
    with tf.Graph().as_default() as inner:
        dataset = tf.raw_ops.RangeDataset(
            start=0,
            stop=after(WRITES["WriteFile"](outside), np.int64(3)),
            step=1,
            output_types=[tf.int64],
            output_shapes=[[]],
        )
    graph = inner.as_graph_def()
    result = graph.node.add(name="dataset", op="_Retval", input=[dataset.op.name])
    result.attr["T"].type, result.attr["index"].i = tf.variant.as_datatype_enum, 0
    dataset = tf.raw_ops.DatasetFromGraph(graph_def=graph.SerializeToString())
    tf.raw_ops.DatasetCardinality(input_dataset=dataset, name="y")
    assert "DatasetFromGraph" in frozen(net.save(), outputs="y", verify=verify).ops()


def table_from(path):
    handle = tf.raw_ops.HashTableV2(key_dtype=tf.string, value_dtype=tf.int64, shared_name="table")
    fill = tf.raw_ops.InitializeTableFromTextFileV2(table_handle=handle, filename=path, key_index=-2, value_index=-1)
    return after(fill, "done")


@pytest.mark.parametrize("read", [tf.io.read_file, table_from])
@pytest.mark.parametrize("spelling", ["constant", "joined", "default", "input", "in_function"])
def test_a_path_that_may_be_remote_is_not_opened(net, read, spelling):
    path = {
        "joined": lambda: tf.strings.join(list(NO_SUCH_PLACE)),
        "default": lambda: v1.placeholder_with_default(NO_SUCH_PLACE, []),
        "input": lambda: tf.constant(NO_SUCH_PLACE, name="path"),
    }.get(spelling, lambda: tf.constant(NO_SUCH_PLACE))()
    tf.identity(net.call(read, path)[0] if spelling == "in_function" else read(path), name="y")
    inputs = {"default": [path.op.name], "input": ["path"]}.get(spelling, [])
    assert "may not be local" in why_not_verified(net.save(), inputs=inputs, outputs="y")


# Ops that open a file although TensorFlow does not mark them as stateful.
QUIET_READERS = {
    "GenerateVocabRemapping": lambda: tf.raw_ops.GenerateVocabRemapping(
        new_vocab_file=NO_SUCH_PLACE, old_vocab_file=NO_SUCH_PLACE, new_vocab_offset=0, num_new_vocab=1
    )[0],
    "DecodeProtoV2": lambda: tf.io.decode_proto("", "Any", [], [], descriptor_source=NO_SUCH_PLACE)[0],
    "EncodeProto": lambda: tf.io.encode_proto([[1]], [[[1]]], ["a"], "Any", descriptor_source=NO_SUCH_PLACE),
}


@pytest.mark.parametrize("op", QUIET_READERS)
def test_an_op_that_opens_a_file_without_being_stateful_is_not_run(net, op):
    tf.identity(QUIET_READERS[op](), name="y")
    assert "so the model is not run" in why_not_verified(net.save(), outputs="y")


def test_a_model_path_is_never_taken_for_a_url(net, monkeypatch):
    saved = saving.checkpoint(net, net.input(2) * saving.variable(2))
    monkeypatch.chdir(net.folder)
    (net.folder / "no-such-scheme:").mkdir()
    saved.path.rename(net.folder / "no-such-scheme:/run")
    assert frozen("no-such-scheme://run", net.folder, verify=True).report.verification.status == "passed"
