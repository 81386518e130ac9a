"""Lookup tables and the assets that fill them."""

import contextlib
import shutil

import numpy as np
import pytest
import tensorflow as tf

from graph_transforms import transform_file
from models import saving
from models.saving import assert_serves, editing, frozen, refusal, resaved
from support import graphs
from support.graphs import v1
from support.net import switch_and_merge

WORDS, IDS = np.array([b"cat", b"emu", b"the"], object), np.int64([1, -1, 0])
SPEC = tf.TensorSpec([None], tf.string, name="words")


def from_file(folder):
    (folder / "vocabulary.txt").write_text("the\ncat\n")
    return tf.lookup.StaticHashTable(
        tf.lookup.TextFileInitializer(str(folder / "vocabulary.txt"), tf.string, -2, tf.int64, -1), -1
    )


def from_constants(_):
    return tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(["the", "cat"], np.int64([0, 1])), -1)


def filled(table):
    table.insert(["the", "cat"], np.int64([0, 1]))
    return table


def mutable(_):
    return filled(tf.lookup.experimental.MutableHashTable(tf.string, tf.int64, -1))


def dense(_):
    return filled(tf.lookup.experimental.DenseHashTable(tf.string, tf.int64, -1, "<empty>", "<deleted>", 8))


def anonymous(_):
    source = tf.lookup.KeyValueTensorInitializer(["the", "cat"], np.int64([0, 1]))
    return tf.lookup.StaticHashTable(source, -1, experimental_is_anonymous=True)


def anonymous_mutable(_):
    return filled(tf.lookup.experimental.MutableHashTable(tf.string, tf.int64, -1, experimental_is_anonymous=True))


def saved_with(make_table, folder):
    table, unused = make_table(folder), from_constants(folder)
    return saving.v2_saved_model(folder, lambda words: {"y": table.lookup(words)}, SPEC, table=table, unused=unused)


def assert_runs_after_its_initialiser(result):
    (initialiser,) = result.report.initializers
    assert any(f"'{initialiser}'" in note for note in result.report.notes)
    graphs.assert_close([IDS], result.run(initialiser, "y", feeds={"words:0": WORDS}))


def assert_serves_on_its_own(path):
    folder = resaved(path).rename(path.parent / "moved")
    shutil.rmtree(path)
    (path.parent / "vocabulary.txt").unlink(missing_ok=True)
    assert_serves(folder, {"words": WORDS}, {"y": IDS})
    assert_serves(resaved(folder), {"words": WORDS}, {"y": IDS})


@pytest.mark.parametrize("make_table", [from_file, from_constants, mutable, dense, anonymous, anonymous_mutable])
def test_tables_of_tensorflow_2(tmp_path, make_table):
    path = saved_with(make_table, tmp_path)
    result = frozen(path, verify=True)
    assert result.report.verification.status == "passed"
    assert sum(count for op, count in result.ops().items() if "HashTable" in op) == 1
    assert_runs_after_its_initialiser(result)
    assert_serves_on_its_own(path)


@pytest.mark.parametrize("make_table", [from_file, from_constants])
@pytest.mark.parametrize("init", ["main_op", "legacy_init_op", None])
def test_tables_of_tensorflow_1(net, make_table, init):
    y = make_table(net.folder).lookup(net.input(None, name="words", dtype=tf.string, value=WORDS))
    assets = v1.get_collection(v1.GraphKeys.ASSET_FILEPATHS)
    path = saving.v1_saved_model(
        net, y, assets_collection=assets, **{init: v1.tables_initializer()} if init else {}
    ).path
    (net.folder / "vocabulary.txt").unlink(missing_ok=True)
    assert_runs_after_its_initialiser(frozen(path))
    assert_serves_on_its_own(path)


@pytest.mark.parametrize("make_table", [from_file, from_constants])
def test_the_tables_of_a_checkpoint(net, make_table):
    y = make_table(net.folder).lookup(net.input(None, name="words", dtype=tf.string, value=WORDS))
    variable = saving.variable(1)
    assert_runs_after_its_initialiser(frozen(saving.checkpoint(net, y + tf.cast(variable, tf.int64)).path, outputs="y"))


@pytest.mark.parametrize(
    "transforms",
    [
        "obfuscate_names",
        "strip_unused_nodes remove_nodes(op=Identity) fold_constants merge_duplicate_nodes",
        "remove_control_dependencies",
    ],
)
def test_the_initialiser_and_the_asset_survive_other_transforms(tmp_path, transforms):
    path = saved_with(from_file, tmp_path)
    assert_runs_after_its_initialiser(frozen(path, transforms=transforms))
    assert_serves(resaved(path, transforms=transforms), {"words": WORDS}, {"y": IDS})


def test_an_asset_that_the_signature_reads_itself(tmp_path):
    (tmp_path / "suffix.txt").write_text("s")
    asset = tf.saved_model.Asset(str(tmp_path / "suffix.txt"))
    path = saving.v2_saved_model(tmp_path, lambda words: {"y": words + tf.io.read_file(asset)}, SPEC, asset=asset)
    (tmp_path / "suffix.txt").unlink()
    assert_serves(resaved(path), {"words": WORDS}, {"y": WORDS + b"s"})


def test_a_table_that_the_signature_fills_keeps_its_contents_between_calls(tmp_path):
    table = mutable(None)

    def serve(words):
        known = table.lookup(words)
        table.insert(words, tf.fill(tf.shape(words), np.int64(9)))
        return {"y": known}

    transform_file(
        saving.v2_saved_model(tmp_path, serve, SPEC, table=table), tmp_path / "out", output_format="saved_model"
    )
    model = tf.saved_model.load(str(tmp_path / "out"))
    found = [model.signatures["serving_default"](words=tf.constant(WORDS))["y"] for _ in range(2)]
    graphs.assert_close([IDS, np.int64([9, 9, 9])], found)


def test_a_graph_def_says_where_it_expects_its_asset(tmp_path):
    path = saved_with(from_file, tmp_path)
    assert any(str(path / "assets/vocabulary.txt") in note for note in frozen(path).report.notes)


def test_extra_assets_are_carried_over(tmp_path):
    path = saved_with(from_constants, tmp_path)
    (path / "assets.extra").mkdir()
    (path / "assets.extra/tf_serving_warmup_requests").write_text("requests")
    assert (resaved(path) / "assets.extra/tf_serving_warmup_requests").read_text() == "requests"


@pytest.mark.parametrize("output_format", ["graph_def", "saved_model"])
@pytest.mark.parametrize("name", ["../../vocabulary.txt", "{folder}/vocabulary.txt", "link.txt", "missing.txt"])
def test_an_asset_must_be_a_file_inside_the_model(tmp_path, name, output_format):
    path, name = saved_with(from_file, tmp_path), name.format(folder=tmp_path)
    (path / "assets/link.txt").symlink_to(tmp_path / "vocabulary.txt")
    with editing(path) as meta:
        meta.asset_file_def[0].filename = name
    assert name in refusal(path, output_format=output_format)


def test_a_model_cache_that_links_every_file_into_one_store(tmp_path):
    path = saved_with(from_file, tmp_path)
    (tmp_path / "blobs").mkdir()
    for number, file in enumerate([file for file in path.rglob("*") if file.is_file()]):
        file.symlink_to(file.rename(tmp_path / f"blobs/{number}"))
    assert_serves(resaved(path), {"words": WORDS}, {"y": IDS})


@pytest.mark.parametrize("make_table", [from_file, from_constants, mutable, dense])
def test_a_graph_def_keeps_its_initialiser_through_a_second_run(tmp_path, make_table):
    table = make_table(tmp_path)
    saving.v2_saved_model(tmp_path, lambda words: {"ids": table.lookup(words)}, SPEC, table=table)
    transform_file(tmp_path / "saved", tmp_path / "first.pb")
    report = transform_file(tmp_path / "first.pb", tmp_path / "second.pb", inputs="words", outputs="ids", verify=True)
    assert (report.initializers, report.verification.status) == (["init"], "passed")
    (ids,) = graphs.evaluate(graphs.read(tmp_path / "second.pb"), ["init", "ids"], {"words:0": WORDS})
    np.testing.assert_array_equal(ids, IDS)


@pytest.mark.parametrize("flow", [switch_and_merge, contextlib.nullcontext], ids=["v1", "v2"])
@pytest.mark.parametrize("op", ["LookupTableImportV2", "LookupTableInsertV2"])
def test_a_graph_def_keeps_an_initialiser_that_fills_its_table_only_once(net, flow, op):
    table = tf.raw_ops.MutableHashTableV2(key_dtype=tf.string, value_dtype=tf.int64, shared_name="table")

    def fill():
        with tf.control_dependencies(
            [getattr(tf.raw_ops, op)(table_handle=table, keys=["the", "cat"], values=np.int64([0, 1]))]
        ):
            return tf.constant(True)

    with flow():
        tf.group(v1.cond(tf.raw_ops.LookupTableSizeV2(table_handle=table) < 1, fill, lambda: False), name="init")
    words = v1.placeholder(tf.string, [None], "words")
    tf.raw_ops.LookupTableFindV2(table_handle=table, keys=words, default_value=np.int64(-1), name="y")
    assert_runs_after_its_initialiser(frozen(net.save(), outputs="y"))
