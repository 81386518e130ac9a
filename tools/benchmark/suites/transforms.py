"""Both recipes and each transform alone, through the two native bindings."""

import statistics
from collections.abc import Sequence

from tools.benchmark import checks, pipelines, tables, workloads
from tools.benchmark.bench import Bench, Race
from tools.benchmark.cases import CASES, Case
from tools.benchmark.checks import Verdict
from tools.benchmark.isolation import ChildFailedError, in_child
from tools.benchmark.workloads import Workload

LEGEND = (
    "Each cell is the original's time over ours. `>`: the original was stopped at the time cap, so this is a lower "
    "bound, and counts as such in the mean. `fails`: the original fails, and the cell is left out of the mean. "
    "So is a cell in brackets, where the transform finds nothing to change; it counts for the minimum."
)
CHECKS = (
    "Unmarked results have the same nodes as the original's. Otherwise: `r`, run against the untouched model; `s`, the "
    "same on a 1,000-node instance of the generator; `w`, the same names, ops and edges as the original's result; "
    f"`n`, the same nodes as the input. A run must agree within a relative error of {checks.ROUNDING:g}, or of "
    f"{checks.LOSSY:g} after a lossy transform, which catches only gross faults."
)


def judge(bench: Bench, race: Race, case: Case, workload: Workload) -> Verdict:
    """The cheapest check that settles it. A passing verdict's text is its mark in the table."""
    compared = race.peer is not None and race.peer.finished
    if compared and checks.same_nodes(bench.our_output, bench.peer_output):
        return Verdict(True, "")
    if case.tolerance is None:
        if not compared:
            return Verdict(True, "unchecked")
        same = checks.same_nodes(bench.our_output, bench.peer_output, checks.wiring)
        return Verdict(same, "w" if same else "differs from the original's result")
    if checks.same_nodes(bench.our_output, workload.path):
        return Verdict(True, "n")
    if workload.sample:
        transform = pipelines.ours(*case.prepare(workload.sample.path.read_bytes(), bench.scratch))
        in_child(lambda: bench.our_output.write_bytes(transform()))
    verdict = checks.by_running(bench.our_output, (workload.sample or workload).expected, case.tolerance)
    return Verdict(True, "s" if workload.sample else "r") if verdict.passed else verdict


def measure(bench: Bench, label: str, case: Case, workload: Workload, graph: bytes) -> tuple[Race, str, bool]:
    """The race, its cell in the table, and whether the transform changed the model."""
    job = case.prepare(graph, bench.scratch)
    race = bench.race_calls(label, pipelines.ours(*job), pipelines.original(*job))
    if race.peer is None or not race.ours.finished:
        return race, tables.elapsed(race.ours), False
    given = bench.scratch / "given"
    given.write_bytes(job[0])
    changes = not checks.same_nodes(bench.our_output, given, in_order=True)
    mark = bench.check(race, lambda: judge(bench, race, case, workload))
    cell = f"{'fails' if race.peer.failure else race.speedup} {mark}".strip()
    return race, cell if changes else f"({cell})", changes


def matrix(bench: Bench, title: str, columns: Sequence[Workload]) -> None:
    rows = {case.name: {"Transform": case.name} for case in CASES}
    ratios: dict[str, list[float]] = {}
    of_changes: dict[str, list[float]] = {}
    for workload in columns:
        chosen = {label: case for case in CASES if bench.selects(label := f"{workload.name}/{case.name}")}
        graph = workload.path.read_bytes() if chosen else b""
        for label, case in chosen.items():
            try:
                race, rows[case.name][workload.name], changes = measure(bench, label, case, workload, graph)
            except ChildFailedError as error:
                bench.fault(label, str(error))
                continue
            if race.ratio:
                ratios.setdefault(workload.name, []).append(race.ratio)
            if race.ratio and changes:
                of_changes.setdefault(workload.name, []).append(race.ratio)

    table = [row for row in rows.values() if len(row) > 1]
    if not of_changes:
        tables.show(title, table)
        return
    for name, reduce, counted in (
        ("**Geometric mean**", statistics.geometric_mean, of_changes),
        ("**Minimum**", min, ratios),
    ):
        table.append({"Transform": name} | {column: tables.times(reduce(values)) for column, values in counted.items()})
    every = [ratio for values in of_changes.values() for ratio in values]
    mean = tables.times(statistics.geometric_mean(every))
    overall = f"Geometric mean of the {len(every)} cases that change the model: **{mean}**."
    tables.show(title, table, overall, LEGEND, CHECKS)


def run(bench: Bench) -> None:
    matrix(bench, "Each transform, native binding", workloads.STANDARD)
