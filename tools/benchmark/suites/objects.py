"""TransformGraph on GraphDef objects, beside the original inside the same serialise and parse."""

import tensorflow as tf

import graph_transforms
from tools.benchmark import checks, inference, pipelines, tables, workloads
from tools.benchmark.bench import Bench
from tools.benchmark.checks import Verdict
from tools.benchmark.isolation import in_child
from tools.benchmark.workloads import Workload


def same_as_binding(bench: Bench, workload: Workload) -> Verdict:
    binding, transform = bench.scratch / "binding", pipelines.ours(workload.path.read_bytes(), pipelines.DEPLOYMENT)
    in_child(lambda: binding.write_bytes(transform()))
    same = checks.same_nodes(bench.our_output, binding)
    return Verdict(same, "yes" if same else "differs from the binding's result")


def row(bench: Bench, workload: Workload) -> dict[str, str]:
    graph = inference.read_graph(workload.path)
    race = bench.race_calls(
        workload.name,
        lambda: graph_transforms.TransformGraph(graph, ["x"], ["y"], [pipelines.DEPLOYMENT]),
        lambda: tf.compat.v1.GraphDef.FromString(pipelines.original(graph.SerializeToString(), pipelines.DEPLOYMENT)()),
    )
    same = bench.check(race, lambda: same_as_binding(bench, workload))
    result = bench.our_output.read_bytes() if race.ours.finished else b""
    floor = bench.timer.call(
        lambda: (graph.SerializeToString(), type(graph).FromString(result)), bench.scratch / "floor"
    )
    return {
        "Model": workload.name,
        "Ours": tables.elapsed(race.ours),
        "Original": tables.elapsed(race.peer),
        "Speed-up": race.speedup,
        "Floor": tables.elapsed(floor),
        "Ours / floor": tables.times(race.ours.seconds / floor.seconds) if race.ours.finished else "-",
        "Same nodes as our binding gives": same,
    }


def run(bench: Bench) -> None:
    rows = [row(bench, workload) for workload in bench.selected(workloads.STANDARD)]
    tables.show(
        "The deployment recipe, TransformGraph on GraphDef objects",
        rows,
        "The floor is what Python's protobuf takes to serialise the input and parse the result.",
    )
