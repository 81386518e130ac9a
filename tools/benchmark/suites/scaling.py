"""How the deployment recipe's time and memory grow when a model grows tenfold."""

from dataclasses import replace

from tools.benchmark import checks, pipelines, tables, workloads
from tools.benchmark.bench import Bench
from tools.benchmark.checks import Verdict
from tools.benchmark.inference import read_graph
from tools.benchmark.isolation import in_child
from tools.benchmark.workloads import Workload

STEPS = [
    (workloads.DEEP, workloads.DEEP_1M),
    (workloads.WIDE, workloads.WIDE_1M),
    (workloads.HEAVY, workloads.HEAVY_1GB),
]


def same_ops_as_sample(bench: Bench, sample: Workload) -> Verdict:
    """The largest results take minutes to run. They must hold the same kinds of op as a small one that runs right."""
    small, transform = bench.scratch / "sample", pipelines.ours(sample.path.read_bytes(), pipelines.DEPLOYMENT)
    in_child(lambda: small.write_bytes(transform()))
    ops = in_child(lambda: [{node.op for node in read_graph(path).node} for path in (small, bench.our_output)])
    if ops[0] != ops[1]:
        return Verdict(False, f"differs from {sample.name} in {sorted(ops[0] ^ ops[1])}")
    return checks.by_running(small, sample.expected)


def measure(bench: Bench, workload: Workload) -> tuple[list[float], str]:
    """The binding's time, the command's time and the command's peak; and the check's result."""
    call = bench.race_calls(workload.name, pipelines.ours(workload.path.read_bytes(), pipelines.DEPLOYMENT))
    command = bench.transform_graph(workload.path, *pipelines.DEPLOYMENT_FLAGS)
    race = bench.race_commands(f"{workload.name} (command)", command)
    error = bench.check(race, lambda: same_ops_as_sample(bench, workload.sample or workload))
    return [call.ours.seconds, race.ours.seconds, race.ours.peak] if call.ours.finished else [0, 0, 0], error


def run(bench: Bench) -> None:
    # The large model gets as many runs as the small one, however slow it is.
    bench = replace(bench, timer=replace(bench.timer, runs=bench.timer.runs or 3))
    rows = []
    for small, large in STEPS:
        if bench.selected([small, large]):
            (before, _), (after, error) = measure(bench, small), measure(bench, large)
            row = {"Models": f"{small.name} to {large.name}"}
            columns = {"Binding": tables.duration, "Command": tables.duration, "Command's peak": tables.size}
            for (name, unit), low, high in zip(columns.items(), before, after, strict=True):
                row[name] = f"{unit(low)} to {unit(high)} ({tables.times(high / low)})" if low and high else "failed"
            rows.append(row | {"Error": error})
    tables.show(
        "The deployment recipe on ten times the model",
        rows,
        "The error is that of a smaller instance of the same generator, whose result has the same kinds of op.",
    )
