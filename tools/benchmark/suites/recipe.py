"""The deployment recipe: the binding beside the original and the floor, and the command's peak memory."""

import statistics

import numpy as np

from tools.benchmark import checks, inference, pipelines, tables, workloads
from tools.benchmark.bench import Bench, Race
from tools.benchmark.isolation import in_child
from tools.benchmark.timing import Timing
from tools.benchmark.workloads import Workload


def census(workload: Workload) -> tuple[int, int]:
    """The number of nodes, and of bytes in weights."""
    nodes = inference.read_graph(workload.path).node
    return len(nodes), sum(len(node.attr["value"].tensor.tensor_content) for node in nodes if node.op == "Const")


def floor(bench: Bench, weight_bytes: int) -> Timing:
    weights = np.ones(weight_bytes // 4, np.float32)
    return bench.timer.call(lambda: weights * np.float32(1.5), bench.scratch / "floor")


def speed_row(bench: Bench, workload: Workload) -> tuple[Race, dict[str, str]]:
    job = workload.path.read_bytes(), pipelines.DEPLOYMENT
    nodes, weight_bytes = in_child(lambda: census(workload))
    race = bench.race_calls(workload.name, pipelines.ours(*job), pipelines.original(*job))
    least = floor(bench, weight_bytes)
    return race, {
        "Model": workload.name,
        "Nodes": f"{nodes:,}",
        "Size": tables.size(len(job[0])),
        **bench.columns(race, "Original", workload),
        "Floor": tables.elapsed(least),
        "Ours / floor": tables.times(race.ours.seconds / least.seconds) if race.ours.finished else "-",
    }


def command(bench: Bench, workload: Workload) -> Timing:
    arguments = bench.transform_graph(workload.path, *pipelines.DEPLOYMENT_FLAGS)
    return bench.race_commands(f"{workload.name} (command)", arguments).ours


def memory_row(bench: Bench, workload: Workload, fixed: Timing) -> dict[str, str]:
    timing, size = command(bench, workload), workloads.size_of(workload.path)
    return {
        "Model": workload.name,
        "Size": tables.size(size),
        "Time": tables.elapsed(timing),
        "Peak": tables.peak(timing),
        "(Peak - fixed cost) / size": tables.times((timing.peak - fixed.peak) / size) if timing.finished else "-",
    }


def run(bench: Bench) -> None:
    chosen = bench.selected([*workloads.STANDARD, *workloads.UNSEEN])
    if not chosen:
        return
    races, rows = zip(*(speed_row(bench, workload) for workload in chosen), strict=True)
    ratios = [race.ratio for race in races if race.ratio and race.label != workloads.TINY.name]
    mean = tables.times(statistics.geometric_mean(ratios)) if ratios else "-"
    tables.show(
        "The deployment recipe, native binding",
        rows,
        f"Geometric mean of the {len(ratios)} large models: **{mean}**.",
        "The floor is one scaled copy of the weights into fresh memory, by NumPy on one thread. " + checks.ERROR_NOTE,
    )
    fixed = command(bench, workloads.TINY)
    tables.show(
        "The deployment recipe, memory of the command",
        [memory_row(bench, workload, fixed) for workload in chosen if workload != workloads.TINY],
        f"The fixed cost is the peak on the 50-node graph: {tables.peak(fixed)}. Peaks include mapped files.",
    )
