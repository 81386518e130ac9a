"""A real scheduler and two workers, on loopback."""

import json
import os
import signal
import socket
from pathlib import Path

import pytest

from support.commands import command

PRIVATE = ("--host=127.0.0.1", "--no-dashboard", "--dashboard-address=127.0.0.1:0")


@pytest.fixture
def cluster(batch):
    """The scheduler's address. It gives up on a task at the first death of its worker."""
    contact = batch.folder / "scheduler.json"
    environment = os.environ | {"DASK_DISTRIBUTED__SCHEDULER__ALLOWED_FAILURES": "0"}
    options = {"cwd": "/", "env": environment | {"DASK_TEMPORARY_DIRECTORY": str(batch.folder)}}
    batch.launch("dask", "scheduler", *PRIVATE, "--port=0", f"--scheduler-file={contact}", **options)
    # Under a nanny, as by default, a worker is a daemonic process.
    workers = ("worker", *PRIVATE, "--nworkers=2", "--nthreads=1", f"--scheduler-file={contact}")
    nanny = batch.launch("dask", *workers, **options)
    batch.wait_for(lambda: contact.exists() and contact.read_text().strip().endswith("}"))
    yield json.loads(contact.read_text())["address"]
    os.killpg(nanny.pid, signal.SIGKILL)


def parent_of(pid):
    return int(Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].split()[1])


def test_a_cluster_exports_every_good_model_though_a_worker_is_killed(batch, cluster):
    manifest = batch.manifest("one", "two", "bad", *"abcd", one="hold", two="hold", bad="crash")
    running = batch.start(manifest, f"--scheduler={cluster}", "--jobs=2")
    victim, other = batch.held("one"), batch.held("two")
    assert parent_of(victim) != parent_of(other)
    os.kill(parent_of(victim), signal.SIGKILL)
    batch.wait_until_gone(victim)
    batch.release("one"), batch.release("two")
    assert running.wait() == 1, running.stderr.read()
    assert [name for name, status in batch.statuses().items() if status != "ok"] == ["bad"]
    batch.assert_exported("one", "two", *"abcd")

    # The same cluster resumes, and Ctrl-C reaches its workers.
    (batch.out / "a.pb").unlink()
    assert batch.run(*(batch.folder / f"{name}.pbtxt" for name in "ab"), scheduler=cluster).returncode == 0
    assert batch.statuses() == {"a": "ok", "b": "skipped"}
    running = batch.start(batch.manifest("late", late="hold"), f"--scheduler={cluster}")
    worker = batch.held("late")
    running.send_signal(signal.SIGINT)
    assert running.wait() == 130
    assert "Traceback" not in running.stderr.read()
    batch.wait_until_gone(worker)
    batch.assert_exported("one", "two", *"abcd", reports=())


def test_a_scheduler_that_is_not_there_is_named(batch):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        patience = {"DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT": "0.2s"}
        done = command("export_graphs", batch.model("a"), out_dir=batch.out, scheduler=address, environment=patience)
    assert done.returncode == 1
    assert done.stderr.startswith(f"export_graphs: error: cannot reach a Dask scheduler at '{address}'")


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM])
def test_a_batch_ends_when_its_scheduler_does(batch, cluster, number):
    running = batch.start(batch.manifest("a", "held", "b", held="hold"), f"--scheduler={cluster}", "--jobs=1")
    worker = batch.held("held")
    batch.started[0].send_signal(number)
    assert running.wait(120) == 1
    assert "Traceback" not in running.stderr.read()
    assert batch.statuses() == {"a": "ok", "held": "failed", "b": "failed"}
    assert "scheduler is lost" in batch.report()["b"]["error"]
    batch.wait_until_gone(worker)
