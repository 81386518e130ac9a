"""Crashes, timeouts, kills and Ctrl-C, each arriving while a worker is inside the native call."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from graph_transforms import export


def test_a_crash_costs_one_model(batch):
    done = batch.run(manifest=batch.manifest("a", "bad", "b", bad="crash"), jobs=1)
    assert (done.returncode, batch.statuses()) == (1, {"a": "ok", "bad": "failed", "b": "ok"})
    assert "Aborted" in batch.report()["bad"]["error"]
    assert "last words" in done.stderr
    batch.assert_exported("a", "b")


def test_a_timeout_ends_the_worker_and_is_not_tried_again(batch):
    done = batch.run(manifest=batch.manifest("slow", slow="hold"), timeout=2)
    assert done.returncode == 1
    assert "timed out after 2 s" in batch.report()["slow"]["error"]
    assert len(batch.visitors("slow")) <= 1
    batch.assert_exported()


def test_a_model_whose_worker_is_killed_is_still_exported(batch):
    running = batch.start(batch.manifest("a", "victim", "b", victim="hold"))
    os.kill(batch.held("victim"), signal.SIGKILL)
    batch.held("victim", visit=2)
    batch.release("victim")
    assert running.wait() == 0
    batch.assert_exported("a", "victim", "b")


def test_a_killed_batch_leaves_no_worker_and_resumes(batch):
    manifest = batch.manifest("a", "b", "held", "c", held="hold")
    running = batch.start(manifest, "--jobs=1")
    worker = batch.held("held")
    running.kill()
    batch.wait_until_gone(worker)
    (batch.out / ".export_graphs/scratch/half-written").mkdir()
    (batch.out / ".graph_transforms-killed/new").mkdir(parents=True)
    batch.release("held")
    assert batch.run(manifest=manifest).returncode == 0
    assert batch.statuses() == {"a": "skipped", "b": "skipped", "held": "ok", "c": "ok"}
    batch.assert_exported("a", "b", "held", "c")


@pytest.mark.parametrize(("send", "number"), [(os.killpg, signal.SIGINT), (os.kill, signal.SIGTERM)])
def test_an_interrupt_stops_the_workers_and_leaves_only_whole_files(batch, send, number):
    running = batch.start(batch.manifest("a", "held", "b", held="hold"), "--jobs=1")
    worker = batch.held("held")
    send(running.pid, number)
    assert running.wait() == 130
    assert running.stderr.read().endswith("interrupted; run the same command again to resume\n")
    assert not os.path.exists(f"/proc/{worker}")
    batch.assert_exported("a", reports=())


def test_a_second_batch_keeps_out_of_a_folder_in_use(batch):
    running = batch.start(batch.manifest("held", held="hold"))
    batch.held("held")
    assert "another batch is writing" in batch.run(batch.model("a")).stderr
    batch.release("held")
    assert running.wait() == 0
    batch.assert_exported("held")


def test_a_second_thread_keeps_out_too_and_leaves_the_lock_in_place(batch):
    with ThreadPoolExecutor() as pool:
        first = pool.submit(export, manifest=batch.manifest("held", held="hold"), out_dir=batch.out)
        batch.held("held")
        try:
            with pytest.raises(ValueError, match="another batch is writing"):
                export(batch.model("a"), batch.out)
            assert "another batch is writing" in batch.run(batch.model("a")).stderr
        finally:
            batch.release("held")
    assert not first.result().failed
    assert not export(batch.model("a"), batch.out).failed
