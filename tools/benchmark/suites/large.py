"""A 3 GB SavedModel to a SavedModel, and how soon a GraphDef that cannot hold it is refused."""

import subprocess
import time

from tools.benchmark import tables, workloads
from tools.benchmark.bench import Bench
from tools.benchmark.workloads import Workload


def refusal(bench: Bench, workload: Workload) -> str:
    command, start = bench.transform_graph(workload.path), time.perf_counter()
    process = subprocess.run(command, capture_output=True, check=False)
    if process.returncode != 255 or b"saved_model" not in process.stderr:
        bench.fault(workload.name, "a GraphDef was not refused with the advice to write a SavedModel")
        return "no"
    return f"in {tables.duration(time.perf_counter() - start)}"


def run(bench: Bench) -> None:
    rows = []
    for workload in bench.selected([workloads.SAVED_3GB]):
        size, refused = workloads.size_of(workload.path), refusal(bench, workload)
        race = bench.race_commands(workload.name, bench.transform_graph(workload.path, "--output_format=saved_model"))
        rows.append(
            {
                "Model": workload.name,
                "Size": tables.size(size),
                "Time": tables.elapsed(race.ours),
                "Peak": tables.peak(race.ours),
                "Peak / size": tables.times(race.ours.peak / size) if race.ours.finished else "-",
                "Error": bench.our_error(race, workload),
                "GraphDef refused": refused,
            }
        )
    tables.show(
        "A model over 2 GiB, SavedModel to SavedModel, whole process",
        rows,
        "A scale is folded into every weight. The peak includes mapped files. The original cannot read such a model.",
    )
