"""What is exported, under which name, and what is refused before any work."""

import multiprocessing
import os
from concurrent.futures import Future, ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path

import pytest
import tensorflow as tf

from graph_transforms import export, transform_file
from models import saving
from support.commands import python


def tree(path):
    return {file.relative_to(path): file.read_bytes() for file in path.rglob("*") if file.is_file()}


def test_models_are_optimized_verified_and_reported_in_order(batch):
    seen = []
    models = [batch.model("b"), batch.folder / "missing.pb", batch.model("a", weight=3.125)]
    report = export(models, batch.out, progress=lambda result, *counts: seen.append(counts))
    b, missing, a = report.models
    assert [(m.name, m.status) for m in report.models] == [("b", "ok"), ("missing", "failed"), ("a", "ok")]
    assert (a.before.nodes, a.after.nodes, a.output, b.verification.status) == (4, 3, "a.pb", "passed")
    assert report.failed == [missing]
    assert str(models[1]) in missing.error
    assert seen == [(1, 3), (2, 3), (3, 3)]
    batch.assert_exported("a", "b")


@pytest.mark.parametrize(
    ("save", "given", "name"),
    [
        (saving.checkpoint, "run", "run"),
        (saving.checkpoint, "run/model.ckpt-7", "model.ckpt-7"),
        (saving.checkpoint, "run/model.ckpt-7.meta", "model.ckpt-7"),
        (saving.v1_saved_model, "saved/", "saved"),
        (saving.v1_saved_model, "saved/saved_model.pb", "saved"),
    ],
)
def test_checkpoints_and_saved_models_are_judged_by_their_weights_too(net, batch, save, given, name):
    save(net, net.input(4) * saving.variable(4))
    path, options = f"{net.folder}/{given}", {"outputs": "y", "output_format": "saved_model", "verify": False}
    assert [(m.name, m.status) for m in export(path, batch.out, **options).models] == [(name, "ok")]
    transform_file(path, net.folder / "single", **options)
    assert tree(batch.out / name) == tree(net.folder / "single")

    (shard,) = (net.folder / given.split("/")[0]).rglob("*.data-*")
    shard.write_bytes(bytes(shard.stat().st_size))
    assert export(path, batch.out, **options).models[0].status == "failed"
    assert tree(batch.out / name) == tree(net.folder / "single")


def test_a_model_that_cannot_be_verified_is_exported_and_never_shown_as_passed(net, batch):
    tf.add(net.input(4), tf.random.uniform([4]), name="y")
    model = net.save()
    for status in "ok", "skipped":
        done = batch.run(model)
        (entry,) = batch.report().values()
        assert (done.returncode, entry["status"], entry["verification"]["status"]) == (0, status, "not_verified")
        for text in done.stderr, (batch.out / "report.html").read_text():
            assert "not verified: " in text
            assert "passed" not in text


def test_the_caller_loads_no_tensorflow_and_a_worker_serves_many_models_without_its_package(batch):
    code = """
import os, sys, graph_transforms
workers = set()
def look(*_):
    for thread in os.listdir("/proc/self/task"):
        for pid in open(f"/proc/self/task/{thread}/children").read().split():
            maps = open(f"/proc/{pid}/maps").read()
            workers.add((pid, "libtensorflow_cc" in maps, "_pywrap_tfe" in maps))
assert not graph_transforms.export(sys.argv[2:], sys.argv[1], jobs=1, progress=look).failed
assert "libtensorflow" not in open("/proc/self/maps").read()
((pid, kernels, package),) = workers
assert kernels and not package and not os.path.exists(f"/proc/{pid}")
"""
    python(code, batch.out, *map(batch.model, "abc"))


@pytest.mark.parametrize(
    "pool", [ThreadPoolExecutor, lambda n: ProcessPoolExecutor(n, multiprocessing.get_context("spawn"))]
)
def test_any_executor_serves_and_is_left_open(batch, pool):
    with pool(2) as executor:
        report = export(manifest=batch.manifest("a", "bad", "b", bad="crash"), out_dir=batch.out, executor=executor)
        assert executor.submit(abs, -1).result() == 1
    assert [model.name for model in report.failed] == ["bad"]
    batch.assert_exported("a", "b")


@pytest.mark.parametrize(("losses", "status"), [(2, "ok"), (3, "failed")])
def test_a_model_that_the_executor_loses_is_submitted_again(batch, losses, status):
    class Lossy(ThreadPoolExecutor):
        submissions = 0

        def submit(self, *call):
            self.submissions += 1
            if self.submissions > losses:
                return super().submit(*call)
            future = Future()
            future.set_exception(ConnectionError("worker gone"))
            return future

    with Lossy() as executor:
        (result,) = export(batch.model("a"), batch.out, executor=executor, verify=False).models
    assert result.status == status
    assert status == "ok" or "worker gone" in result.error


def test_two_models_with_one_name_are_refused_before_any_work(batch):
    with pytest.raises(ValueError, match=r"one/m.pbtxt' and '.*two/m.pbtxt' would get the same name, 'm'.*manifest"):
        export([batch.model("fine"), batch.model("one/m"), batch.model("two/m")], batch.out)
    assert not batch.out.exists()


@pytest.mark.parametrize("route", ["itself", "linked folder", "linked file", "another model", "inside"])
def test_an_input_is_never_overwritten(batch, route):
    victim = batch.model("out/a")
    models, out_dir, options = [victim], batch.out, {"output_as_text": True}
    if route == "linked folder":
        (out_dir := batch.folder / "link").symlink_to(batch.out)
    elif route == "linked file":
        models = [batch.folder / "a.pbtxt"]
        models[0].symlink_to(victim)
    elif route == "another model":
        models = [batch.model("a"), batch.folder / "b.pbtxt"]
        models[1].symlink_to(victim)
    elif route == "inside":
        models, out_dir, options = [victim, batch.model("other/out")], batch.folder, {"output_format": "saved_model"}
    before = tree(batch.folder)
    with pytest.raises(ValueError, match="would overwrite the input"):
        export(models, out_dir, **options)
    assert tree(batch.folder) == before


def test_a_checkpoint_found_through_another_folder_is_not_overwritten(net, batch):
    run = saving.checkpoint(net, net.input(4) * saving.variable(4)).path
    (pointer := net.folder / "elsewhere/run").mkdir(parents=True)
    (pointer / "checkpoint").write_text(f'model_checkpoint_path: "{run}/model.ckpt-7"\n')
    before = tree(run)
    (result,) = export(pointer, net.folder, outputs="y", output_format="saved_model").models
    assert "would overwrite the input" in result.error
    assert tree(run) == before


@pytest.mark.parametrize("name", ["notes.txt", "assets/logo.svg", "variables/notes.txt"])
def test_a_folder_of_other_data_is_not_replaced(batch, name):
    (batch.out / "a" / name).parent.mkdir(parents=True)
    (batch.out / "a" / name).write_text("mine")
    (result,) = export(batch.model("a"), batch.out, output_format="saved_model").models
    assert result.status == "failed"
    assert str(batch.out / "a") in result.error
    assert tree(batch.out / "a") == {Path(name): b"mine"}


def test_a_note_beside_an_exported_model_is_no_damage_and_is_never_deleted(batch):
    def status(weight):
        return export(batch.model("a", weight), batch.out, output_format="saved_model", verify=False).models[0].status

    assert status(weight=2) == "ok"
    (batch.out / "a/RELEASE.md").write_text("approved")
    assert status(weight=2) == "skipped"
    assert status(weight=3) != "skipped"
    assert (batch.out / "a/RELEASE.md").read_text() == "approved"


def test_a_pipe_is_refused_and_not_waited_for(batch):
    os.mkfifo(batch.folder / "pipe.pb")
    assert "save it as a file" in export(batch.folder / "pipe.pb", batch.out).models[0].error
