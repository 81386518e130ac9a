"""A second run redoes what has changed, and only that."""

import importlib.metadata
import os
import shutil

import pytest
import tensorflow as tf

from graph_transforms import export
from support.graphs import v1


def statuses(batch, names="ab", **options):
    models = [batch.folder / f"{name}.pbtxt" for name in names]
    return [model.status for model in export(models, batch.out, **{"verify": False} | options).models]


@pytest.fixture(autouse=True)
def exported(batch):
    batch.model("a"), batch.model("b")
    assert statuses(batch) == ["ok", "ok"]


def test_what_is_up_to_date_is_left_alone_and_keeps_its_figures(batch):
    first, inode = batch.report()["a"], (batch.out / "a.pb").stat().st_ino
    os.utime(batch.folder / "a.pbtxt", (1, 1))
    assert statuses(batch, transforms=["optimize_for_inference"], timeout=100, jobs=1) == ["skipped", "skipped"]
    assert batch.report()["a"] | {"status": "ok", "seconds": first["seconds"]} == first
    assert (batch.out / "a.pb").stat().st_ino == inode


def test_a_changed_model_is_noticed_despite_its_size_and_date(batch):
    old = (batch.folder / "a.pbtxt").stat()
    os.utime(batch.model("a", weight=7), ns=(old.st_atime_ns, old.st_mtime_ns))
    assert statuses(batch) == ["ok", "skipped"]
    batch.assert_exported("a", "b")


@pytest.mark.parametrize("change", [{"force": True}, {"verify": True}, {"transforms": "strip_unused_nodes"}])
def test_other_settings_redo_everything(batch, change):
    assert statuses(batch, **change) == ["ok", "ok"]


def test_another_version_redoes_everything(batch, monkeypatch):
    monkeypatch.setattr(importlib.metadata, "version", lambda _: "99")
    assert statuses(batch) == ["ok", "ok"]


@pytest.mark.parametrize("victim", ["a.pb", ".export_graphs/records/a.pb"])
@pytest.mark.parametrize(
    "damage", [None, lambda data: data[:-9], lambda data: data[::-1]], ids=["gone", "cut", "mixed"]
)
def test_a_damaged_output_or_record_is_made_again(batch, victim, damage):
    path = batch.out / victim
    path.write_bytes(damage(path.read_bytes())) if damage else path.unlink()
    assert statuses(batch) == ["ok", "skipped"]
    batch.assert_exported("a", "b")


def test_a_damaged_saved_model_is_made_again(batch):
    assert statuses(batch, output_format="saved_model") == ["ok", "ok"]
    (batch.out / "a/saved_model.pb").unlink()
    assert statuses(batch, output_format="saved_model") == ["ok", "skipped"]
    assert sorted(os.listdir(batch.out / "a")) == sorted(os.listdir(batch.out / "b"))


def test_the_output_folder_may_move(batch):
    batch.out = shutil.move(batch.out, batch.folder / "moved")
    assert statuses(batch) == ["skipped", "skipped"]


def test_a_range_log_counts_as_a_setting(batch, monkeypatch):
    monkeypatch.chdir(batch.folder)
    options = {"transforms": "freeze_requantization_ranges(min_max_log_file=ranges.log, ignore_errors=true)"}
    for text, status in ("one", "ok"), ("one", "skipped"), ("two", "ok"):
        (batch.folder / "ranges.log").write_text(text)
        assert statuses(batch, "a", **options) == [status]


@pytest.mark.parametrize("given", ["training", "training/weights"])
def test_a_checkpoint_that_a_transform_reads_counts_as_a_setting(batch, monkeypatch, given):
    monkeypatch.chdir(batch.folder)
    transforms = f"sparsify_gather(input_checkpoint={given}) strip_unused_nodes"
    with tf.Graph().as_default() as graph, v1.Session() as session:
        table = v1.get_variable("table", [2, 1], use_resource=False)
        tf.gather(tf.identity(table.op.outputs[0]), v1.placeholder(tf.int64, [None]), name="y")
        saver = v1.train.Saver()
        tf.io.write_graph(graph, ".", "t.pbtxt")
        for weight, status in (1.0, "ok"), (1.0, "skipped"), (7.0, "ok"):
            session.run(table.assign([[0.0], [weight]]))
            saver.save(session, "training/weights", write_meta_graph=False)
            assert statuses(batch, "t", outputs="y", transforms=transforms) == [status]


@pytest.mark.parametrize("graph_file", ["t.pbtxt", "t.meta"])
def test_input_checkpoint_counts_as_a_setting(batch, monkeypatch, graph_file):
    monkeypatch.chdir(batch.folder)
    with tf.Graph().as_default() as graph, v1.Session() as session:
        scale = v1.get_variable("scale", [])
        tf.multiply(v1.placeholder(tf.float32, [2]), scale, name="y")
        saver = v1.train.Saver()
        tf.io.write_graph(graph, ".", "t.pbtxt")
        saver.export_meta_graph("t.meta")
        for weight, status in (2.0, "ok"), (2.0, "skipped"), (7.0, "ok"):
            session.run(scale.assign(weight))
            saver.save(session, "training/weights", write_meta_graph=False)
            (model,) = export(graph_file, "out", outputs="y", input_checkpoint="training", verify=False).models
            assert (model.status, model.error) == (status, None)


def test_a_model_that_changes_between_its_check_and_its_export_is_not_taken_for_the_old_one(batch):
    manifest = batch.manifest("a", a="hold")
    process = batch.start(manifest)
    batch.held("a")
    batch.model("a", weight=7)
    batch.release("a")
    assert process.wait() == 0
    batch.model("a", weight=2)
    assert export(manifest=manifest, out_dir=batch.out).models[0].status == "ok"
    batch.assert_exported("a", "b")
