"""optimize_for_inference beside the two optimisers that TensorFlow ships."""

from collections.abc import Callable, Sequence

import tensorflow as tf
from tensorflow.python.grappler import _pywrap_tf_optimizer, cluster
from tensorflow.python.tools import optimize_for_inference_lib

from tools.benchmark import checks, inference, pipelines, tables, workloads
from tools.benchmark.bench import Bench
from tools.benchmark.workloads import Workload

GRAPPLER_PASSES = ["pruning", "function", "debug_stripper", "constfold", "arithmetic", "dependency"]


def grappler(graph: tf.compat.v1.GraphDef) -> Callable[[], object]:
    """Grappler's own binding: bytes in and bytes out, like ours."""
    meta_graph = tf.compat.v1.MetaGraphDef(graph_def=graph)
    meta_graph.collection_def["train_op"].node_list.value.append("y")
    config = tf.compat.v1.ConfigProto()
    config.graph_options.rewrite_options.optimizers.extend(GRAPPLER_PASSES)
    config.graph_options.rewrite_options.min_graph_nodes = -1
    arguments = config.SerializeToString(), meta_graph.SerializeToString(), False, b"graph", False

    def optimize() -> object:
        machine = cluster.Cluster()
        result = _pywrap_tf_optimizer.TF_OptimizeGraphSerialized(machine.tf_cluster, *arguments)
        machine.Shutdown()
        return result

    return optimize


def library(graph: tf.compat.v1.GraphDef) -> Callable[[], object]:
    dtype = next(node.attr["dtype"].type for node in graph.node if node.name == "x")
    return lambda: optimize_for_inference_lib.optimize_for_inference(graph, ["x"], ["y"], dtype)


def row(bench: Bench, workload: Workload) -> dict[str, str]:
    ours = bench.timer.call(pipelines.ours(workload.path.read_bytes(), pipelines.OPTIMIZE), bench.our_output)
    peers = {}
    if not bench.ours_only:
        graph = inference.read_graph(workload.path)
        for name, peer in ("Grappler", grappler), ("optimize_for_inference_lib", library):
            peers[name] = bench.timer.call(peer(graph), bench.peer_output)
    fastest = min(peers.values(), key=lambda timing: (timing.failure is not None, timing.seconds), default=None)
    race = bench.record(workload.name, ours, fastest)
    return {
        "Model": workload.name,
        "Ours": tables.elapsed(ours),
        **{name: tables.elapsed(timing) for name, timing in peers.items()},
        "Speed-up over the faster": race.speedup,
        "Our error": bench.our_error(race, workload),
    }


def table(bench: Bench, title: str, models: Sequence[Workload]) -> None:
    tables.show(
        title,
        [row(bench, workload) for workload in bench.selected(models)],
        f"Grappler runs {', '.join(GRAPPLER_PASSES)}. optimize_for_inference_lib is handed a parsed GraphDef and "
        f"returns one; the others parse and serialise on the clock. {checks.ERROR_NOTE}",
    )


def run(bench: Bench) -> None:
    table(bench, "optimize_for_inference, native binding", workloads.STANDARD)
