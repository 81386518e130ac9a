"""Commands that need no kernels and read no weights must not pay for either."""

import os
import subprocess

from tools.benchmark import pipelines, tables, workloads
from tools.benchmark.bench import Bench
from tools.benchmark.timing import Command
from tools.benchmark.workloads import Workload

TRANSFORMS = ["strip_unused_nodes", "remove_nodes(op=Identity)", "sort_by_execution_order", "obfuscate_names"]


def command(bench: Bench, name: str, workload: Workload) -> Command:
    if name in TRANSFORMS:
        return bench.transform_graph(workload.path, *pipelines.ENDS, f"--transforms={name}")
    return [bench.bin_dir / name, f"--in_graph={workload.path}"]


def loads_kernels(arguments: Command) -> bool:
    trace = subprocess.run(arguments, env=os.environ | {"LD_DEBUG": "files"}, capture_output=True, check=False).stderr
    return b"libtensorflow_cc" in trace


def run(bench: Bench) -> None:
    rows: dict[str, dict[str, str]] = {}
    for workload in workloads.HEAVY, workloads.HEAVY_1GB:
        for name in "summarize_graph", *TRANSFORMS:
            if bench.selects(label := f"{workload.name}/{name}"):
                arguments = command(bench, name, workload)
                timing = bench.race_commands(label, arguments).ours
                if name not in rows:
                    rows[name] = {"Command": name, "Loads kernels": "yes" if loads_kernels(arguments) else "no"}
                rows[name][workload.name] = f"{tables.elapsed(timing)}, {tables.peak(timing)}"
    tables.show(
        "Work that needs no kernels, whole process",
        list(rows.values()),
        "Cells give the time and the peak memory, mapped files included. The kernels are libtensorflow_cc.",
    )
