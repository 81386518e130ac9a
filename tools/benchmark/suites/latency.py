"""What optimize_for_inference buys at run time: loading and inference, before and after."""

import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from tools.benchmark import inference, pipelines, tables, workloads
from tools.benchmark.bench import Bench
from tools.benchmark.isolation import in_child
from tools.benchmark.workloads import Workload

LOADS = 2
INFERENCES = 25


def clock(function: Callable[[], object]) -> float:
    start = time.perf_counter()
    function()
    return time.perf_counter() - start


def load(model: Path, optimizer: bool) -> Callable[[], object]:
    """Includes the first inference, in which TensorFlow optimises the graph and creates its kernels."""
    session = inference.load_graph(model, optimizer)
    infer = partial(session.run, "y:0", {"x:0": inference.seeded_input(session.graph.get_tensor_by_name("x:0"))})
    infer()
    return infer


def load_time(model: Path, optimizer: bool) -> float:
    load(workloads.TINY.path, optimizer)  # Pays for what TensorFlow sets up once per process.
    return min(clock(lambda: load(model, optimizer)) for _ in range(LOADS))


def latencies(models: Sequence[Path], optimizer: bool) -> list[float]:
    """The models take turns, so that a busy moment costs each alike."""
    calls = [load(model, optimizer) for model in models]
    rounds = [[clock(call) for call in calls] for _ in range(INFERENCES)]
    return [min(column) for column in zip(*rounds, strict=True)]


def before_and_after(name: str, before: float, after: float) -> dict[str, str]:
    return {
        f"{name} before": tables.duration(before),
        f"{name} after": tables.duration(after),
        f"{name} speed-up": tables.times(before / after),
    }


def rows(bench: Bench, workload: Workload) -> list[dict[str, str]]:
    race = bench.race_calls(workload.name, pipelines.ours(workload.path.read_bytes(), pipelines.OPTIMIZE))
    if not race.ours.finished:
        return []
    models, error = [workload.path, bench.our_output], bench.our_error(race, workload)
    return [
        {
            "Model": workload.name,
            "Run-time optimiser": "on" if optimizer else "off",
            **before_and_after("Load", *(in_child(partial(load_time, model, optimizer)) for model in models)),
            **before_and_after("Inference", *in_child(partial(latencies, models, optimizer))),
            "Error": error,
        }
        for optimizer in (True, False)
    ]


def run(bench: Bench) -> None:
    tables.show(
        "Running a model before and after optimize_for_inference",
        [row for workload in bench.selected(workloads.CONVOLUTIONAL) for row in rows(bench, workload)],
        f"The best of {LOADS} loads, from the file to the first result, and of {INFERENCES} inferences on one image.",
    )
