"""How good our result is, beside what TensorFlow's own freezer and Grappler make of the same model."""

import os
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import tensorflow as tf
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2
from tensorflow.python.grappler import tf_optimizer

import graph_transforms
from tools.benchmark import checks, inference, tables, workloads
from tools.benchmark.bench import Bench
from tools.benchmark.isolation import in_child
from tools.benchmark.models import architectures

TARGETS = ["portable", "tensorflow"]
GRAPPLER_PASSES = ["pruning", "function", "debug_stripper", "constfold", "shape", "arithmetic", "loop", "dependency"]
CALLS, STARTS = 200, 3
v1 = tf.compat.v1


@dataclass(frozen=True)
class Figures:
    ops: int
    call: float
    start: float
    error: float


def cpu_seconds(function: Callable[[], object]) -> float:
    start = time.process_time()
    function()
    return time.process_time() - start


def op_count(graph: tf.compat.v1.GraphDef) -> int:
    bodies = [graph.node, *(function.node_def for function in graph.library.function)]
    return sum(node.op not in ("Const", "Placeholder") for body in bodies for node in body)


def frozen_by_tensorflow(signature: tf.types.experimental.ConcreteFunction) -> tuple[tf.compat.v1.GraphDef, str]:
    """The graph, and the name of its output."""
    function = convert_variables_to_constants_v2(signature, lower_control_flow=False)
    meta_graph = v1.train.export_meta_graph(graph=function.graph, graph_def=function.graph.as_graph_def())
    meta_graph.collection_def["train_op"].node_list.value.extend(["x", function.outputs[0].name])
    config = v1.ConfigProto()
    config.graph_options.rewrite_options.optimizers.extend(GRAPPLER_PASSES * 2)
    return tf_optimizer.OptimizeGraph(config, meta_graph), function.outputs[0].name


def as_function(graph: tf.compat.v1.GraphDef, output: str) -> Callable[[inference.Array], inference.Array]:
    session = v1.Session(graph=tf.Graph(), config=v1.ConfigProto(inter_op_parallelism_threads=-1))
    with session.graph.as_default():
        tf.import_graph_def(graph, name="")
    function: Callable[[inference.Array], inference.Array] = session.make_callable(output, ["x:0"])
    return function


def serve(folder: Path, x: tf.Tensor) -> inference.Array:
    model = tf.saved_model.load(folder)
    return np.asarray(model.signatures["serving_default"](x=x)["y"])


def measure(model: Path, scratch: Path) -> list[Figures]:
    """The peer's figures, then ours for each target."""
    os.environ["TF_NUM_INTRAOP_THREADS"] = os.environ["TF_NUM_INTEROP_THREADS"] = "1"
    loaded = tf.saved_model.load(model)
    signature = loaded.signatures["serving_default"]
    one, several = (architectures.sample(signature.inputs[0], batch) for batch in (1, 4))
    expected = signature(x=several)["y"].numpy()

    graphs, folders = [frozen_by_tensorflow(signature)], [model]
    for target in TARGETS:
        transform = partial(
            graph_transforms.transform_file, model, transforms=f"optimize_for_inference(target={target})", verify=False
        )
        folders.append(scratch / f"{model.name}.{target}")
        transform(folders[-1], output_format="saved_model")
        transform(scratch / "frozen.pb")
        graphs.append((inference.read_graph(scratch / "frozen.pb"), "y:0"))

    functions = [as_function(*graph) for graph in graphs]
    errors = [
        np.linalg.norm([function(several.numpy()) - expected, serve(folder, several) - expected])
        / np.linalg.norm(expected)
        for function, folder in zip(functions, folders, strict=True)
    ]
    # The contestants take turns, so that a busy moment costs each alike.
    calls = np.median([[cpu_seconds(partial(each, one.numpy())) for each in functions] for _ in range(CALLS)], axis=0)
    starts = np.min([[cpu_seconds(partial(serve, each, one)) for each in folders] for _ in range(STARTS)], axis=0)
    return list(map(Figures, (op_count(graph) for graph, _ in graphs), calls, starts, map(float, errors)))


def gains(peer: Figures, ours: Figures) -> tuple[float, float, float]:
    return ours.ops / peer.ops, peer.call / ours.call, peer.start / ours.start


def gain_cells(ops: float, call: float, start: float) -> dict[str, str]:
    return {"Ops ratio": f"{ops:.2f}", "Call speed-up": tables.times(call), "Start speed-up": tables.times(start)}


def table(pairs: dict[str, tuple[Figures, Figures]]) -> list[dict[str, str]]:
    rows = [
        {
            "Model": name,
            "Ops": f"{peer.ops} → {ours.ops}",
            "Call": f"{tables.duration(peer.call)} → {tables.duration(ours.call)}",
            "Start": f"{tables.duration(peer.start)} → {tables.duration(ours.start)}",
            **gain_cells(*gains(peer, ours)),
            "Our error": f"{ours.error:.0e}",
        }
        for name, (peer, ours) in pairs.items()
    ]
    means = map(statistics.geometric_mean, zip(*(gains(*pair) for pair in pairs.values()), strict=True))
    return [*rows, {"Model": "Geometric mean", **gain_cells(*means)}] if rows else []


def run(bench: Bench) -> None:
    measured = {
        workload.name: in_child(partial(measure, workload.path, bench.scratch))
        for workload in bench.selected(workloads.ARCHITECTURES)
    }
    for index, target in enumerate(TARGETS, 1):
        pairs = {name: (figures[0], figures[index]) for name, figures in measured.items()}
        for name, (_, ours) in pairs.items():
            if not ours.error <= checks.ROUNDING:
                bench.fault(f"{name}, target={target}", f"{ours.error:.1e} (wrong)")
        tables.show(
            f"The result of optimize_for_inference(target={target})",
            table(pairs),
            "Ops, other than constants and inputs, and one call at batch 1 go from the GraphDef of TensorFlow's "
            "freezer and Grappler to ours. A start is loading a SavedModel and calling it once, and goes from the "
            f"untouched one to ours. Times are CPU time on one thread: the median of {CALLS} calls and the best of "
            f"{STARTS} starts. TF_ENABLE_ONEDNN_OPTS is {os.environ.get('TF_ENABLE_ONEDNN_OPTS', 'unset')}.",
            checks.ERROR_NOTE,
        )
