"""Editing from Python: one new weight beside the same job with GraphDef objects, and what a Python rule costs."""

import functools
import os
import time
from collections.abc import Callable
from pathlib import Path

import graph_transforms
from tools.benchmark import checks, scripts, tables, workloads
from tools.benchmark.bench import Bench, Race
from tools.benchmark.checks import Verdict
from tools.benchmark.isolation import in_child
from tools.benchmark.workloads import Workload


def same_weights(bench: Bench) -> Verdict:
    def weights(path: Path) -> dict[str, bytes]:
        values = {node.name: node.outputs[0].value for node in graph_transforms.load(path).nodes(op="Const")}
        return {name: value.tobytes() for name, value in values.items() if value is not None}

    same = checks.same_nodes(bench.our_output, bench.peer_output, checks.wiring)
    same = same and in_child(lambda: weights(bench.our_output) == weights(bench.peer_output))
    return Verdict(same, "yes" if same else "differs from the script's result")


def weight_row(bench: Bench, label: str, race: Race) -> dict[str, str]:
    return {
        "Measured": label,
        "Ours": tables.elapsed(race.ours),
        "GraphDef objects": tables.elapsed(race.peer),
        "Speed-up": race.speedup,
        "Same result": bench.check(race, lambda: same_weights(bench)),
    }


def copy_durably(source: Path, target: Path) -> None:
    with open(target, "wb") as file:
        file.write(source.read_bytes())
        os.fsync(file.fileno())


def one_weight(bench: Bench, workload: Workload) -> None:
    source, ours, peer = str(workload.path), str(bench.our_output), str(bench.peer_output)
    # Without -I, so that it finds the same package as this process.
    our_command = [part for part in scripts.command("halve_with_model", source, ours) if part != "-I"]
    whole = bench.race_commands(workload.name, our_command, scripts.command("halve_with_graph_def", source, peer))
    rows = [weight_row(bench, "Whole process", whole)]
    calls = bench.race_calls(
        workload.name,
        lambda: scripts.halve_with_model(source, ours),
        lambda: scripts.halve_with_graph_def(source, peer),
    )
    rows.append(weight_row(bench, "After the imports", calls))
    copy = bench.timer.call(lambda: copy_durably(workload.path, bench.our_output), bench.our_output)
    tables.show(
        f"{workload.name} from Python: load, replace one weight, save",
        rows,
        f"We flush the result to disk, and the script does not. A flushed copy takes {tables.elapsed(copy)}.",
    )


def seconds_with_rule(workload: Workload, op: str) -> tuple[float, int]:
    """The fastest of three sweeps with a rule that only looks, and how many nodes it saw in one."""
    seen = []

    @graph_transforms.rule(op=op)
    def look(node: graph_transforms.Node, rw: graph_transforms.Rewriter) -> None:
        seen.append(node.inputs[0].node.op)

    def timed(sweep: Callable[[], object]) -> float:
        start = time.process_time()
        sweep()
        return time.process_time() - start

    model = graph_transforms.load(workload.path)
    return min(timed(lambda: model.transform(look)) for _ in range(3)), len(seen) // 3


def rule_cost(workload: Workload) -> None:
    rows = []
    for op in "Softplus", "Relu":
        seconds, calls = in_child(functools.partial(seconds_with_rule, workload, op))
        rows.append({"Its op": op, "Nodes of that op": f"{calls:,}", "CPU time": tables.duration(seconds)})
    note = "Each time includes the copy of the graph that would undo a failure."
    tables.show(f"A Python rule on {workload.name}, through Model.transform", rows, note)


def run(bench: Bench) -> None:
    for workload in bench.selected([workloads.RESNET]):
        one_weight(bench, workload)
    for workload in bench.selected([workloads.DEEP]):
        rule_cost(workload)
