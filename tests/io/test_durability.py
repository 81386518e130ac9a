"""Runs that are stopped, that meet another run, or whose input changes under them."""

import contextlib
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import tensorflow as tf

from graph_transforms import transform_file
from models import saving

COPY = {"transforms": "remove_device", "verify": False}
HOST = """
import faulthandler, sys, graph_transforms
faulthandler.enable()
try:
    graph_transforms.transform_file(sys.argv[1], "/dev/stdout", outputs="y", transforms="remove_device")
except RuntimeError as error:
    sys.exit(str(error))
"""


@pytest.fixture
def small(net):
    tf.negative(net.dense(net.input(2, 4), 4), name="y")
    return net.save()


def copying(source, out, *flags):
    program = Path(sys.executable).with_name("transform_graph")
    return [program, f"--in_graph={source}", f"--out_graph={out}", "--transforms=remove_device", "--quiet", *flags]


def overwrite(path):
    """Keeps the size and the modification time, as `rsync --inplace --times` may."""
    before = path.stat()
    with path.open("r+b") as file:
        file.seek(before.st_size // 2)
        file.write(bytes(1000))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def run_around(change, words):
    """Calls `change` while the run waits for its output to be read."""
    with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.PIPE, bufsize=0) as process:
        process.stdout.read(1)
        change()
        message = process.communicate(timeout=120)[1]
    return process.returncode, message.decode()


@pytest.mark.parametrize("change", [overwrite, lambda path: os.truncate(path, 100)], ids=["overwritten", "cut"])
def test_a_graph_that_changes_during_the_run_is_an_error(net, change):
    tf.negative(net.dense(net.input(1, 1024), 1024), name="y")
    path = net.save()
    code, message = run_around(lambda: change(path), copying(path, "/dev/stdout"))
    assert code == 255
    assert f"{path.name}' changed" in message


def test_a_checkpoint_that_is_cut_short_does_not_crash_a_python_host(net):
    folder = saving.checkpoint(net, net.input(1, 1024) @ saving.variable(1024, 1024)).path
    (data,) = folder.glob("*.data-*")
    code, message = run_around(lambda: os.truncate(data, 0), [sys.executable, "-c", HOST, folder])
    assert code == 1
    assert f"{data.name}' changed" in message


def test_an_input_that_is_replaced_by_renaming_is_read_to_its_end(net):
    tf.negative(net.dense(net.input(1, 1024), 1024), name="y")
    path, newer = net.save(), net.folder / "newer"
    newer.write_text("another model")
    assert run_around(lambda: newer.replace(path), copying(path, "/dev/stdout")) == (0, "")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_stopped_run_leaves_nothing_or_is_cleared_by_the_next(net, number):
    tf.negative(net.dense(net.input(1, 2048), 2048), name="y")
    path, out = net.save(), net.folder / "results"
    out.mkdir()
    with subprocess.Popen(copying(path, out / "model.pb", "--output_as_text")) as process:
        while process.poll() is None and not os.listdir(out):
            time.sleep(0.0005)
        process.send_signal(number)
    if number == signal.SIGKILL:
        transform_file(path, out / "model.pb", **COPY)
    assert os.listdir(out) in ([], ["model.pb"])


def test_a_model_that_a_killed_run_had_moved_aside_comes_back(small):
    """The state in which a kill leaves a file system that cannot exchange two folders."""
    served, workspace = saving.resaved(small, "served"), small.parent / ".graph_transforms-killed"
    (workspace / "old").mkdir(parents=True)
    (workspace / "new").mkdir()
    served.rename(workspace / "old/served")
    with pytest.raises(RuntimeError, match="missing"):
        transform_file(small.parent / "missing", served, output_format="saved_model")
    assert saving.meta_graph(served).signature_def
    assert not workspace.exists()


def test_runs_that_share_a_destination_all_succeed_and_it_is_never_absent(small):
    served = small.parent / "results/served"
    transform_file(small, served, output_format="saved_model", **COPY)
    with ThreadPoolExecutor(4) as pool:
        runs = [pool.submit(transform_file, small, served, output_format="saved_model", **COPY) for _ in range(40)]
        while not runs[-1].done():
            assert served.exists()
            with contextlib.suppress(TimeoutError):
                runs[-1].result(timeout=0.0002)
    assert [run.exception() for run in runs] == [None] * 40
    assert os.listdir(served.parent) == ["served"]
