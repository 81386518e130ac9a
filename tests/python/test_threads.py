"""Threads and re-entrant calls get their turn or an error, and never a crash or a deadlock."""

import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from graph_transforms import load, transform
from support import graphs
from support.commands import python

DIGITS = Path(__file__).parents[2] / "examples/digits.pb"
IMAGE = np.ones((1, 8, 8, 1), np.float32)


def test_threads_share_a_model():
    model = load(DIGITS)
    expected = model.run(IMAGE)["probabilities"]

    def work(index):
        for _ in range(15):
            try:
                relu = model.nodes(op="Relu")[index % 3]
                model.replace(relu, model.add("Relu", relu.inputs[0]))
                model.transform("fold_constants", "sort_by_execution_order")
                model.to_graph_def()
            except (RuntimeError, IndexError) as error:
                assert isinstance(error, IndexError) or "has been removed" in str(error)
            except ValueError as error:  # Another thread has given the new node a reader.
                assert "cycle" in str(error) or "shape" in str(error)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))
    graphs.assert_close([expected], model.run(IMAGE).values())


@pytest.mark.parametrize("in_a_thread", [False, True])
def test_a_transform_cannot_use_the_model_that_it_is_applied_to(in_a_thread):
    model = load(DIGITS)

    @transform
    def reenter(graph):
        with ThreadPoolExecutor(1) as pool:
            pool.submit(model.nodes).result() if in_a_thread else model.transform("reenter")

    with pytest.raises(RuntimeError, match="the model is busy"):
        model.transform(reenter)
    assert model.nodes()


def test_a_transform_may_use_other_models_and_recurse_only_so_far():
    graph_def = graphs.parse('node { name: "x" op: "NoOp" }')
    transform(name="deeper")(lambda graph: load(graph_def, outputs="x").transform("deeper") and None)
    with pytest.raises((RuntimeError, RecursionError)):
        load(graph_def, outputs="x").transform("deeper")


def test_a_thread_that_outlives_its_transform_is_stopped():
    errors, started = [], threading.Event()

    def keep_editing(graph):
        try:
            while True:
                graph.remove(graph.constant(1))
                started.set()
        except RuntimeError as error:
            errors.append(str(error))

    @transform
    def leak(graph):
        threads.append(threading.Thread(target=keep_editing, args=[graph]))
        threads[0].start()
        started.wait()

    threads = []
    load(DIGITS).transform(leak, "optimize_for_inference")
    threads[0].join()
    assert "has returned" in errors[0]


def test_the_interpreter_ends_cleanly_while_daemon_threads_work():
    code = """
import sys, threading, time, graph_transforms as g
g.rule(op="Relu", name="look")(lambda node, rw: node.inputs and None)
def work(model):
    while True:
        model.transform("look"), [node.name for node in model.nodes()]
for model in [g.load(sys.argv[1]) for _ in range(3)]:
    threading.Thread(target=work, args=[model], daemon=True).start()
time.sleep(0.2)
"""
    assert not python(code, DIGITS).stderr
