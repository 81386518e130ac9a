"""transform_graph on a 100 MB frozen model, as a whole process, beside a Python script around the original."""

from tools.benchmark import pipelines, scripts, tables, workloads
from tools.benchmark.bench import Bench


def run(bench: Bench) -> None:
    rows = []
    for workload in bench.selected([workloads.RESNET]):
        race = bench.race_commands(
            workload.name,
            bench.transform_graph(workload.path, *pipelines.DEPLOYMENT_FLAGS),
            scripts.command("frozen", workload.path, bench.peer_output, pipelines.DEPLOYMENT),
        )
        rows.append({"Model": workload.name, **bench.columns(race, "Script", workload)})
    tables.show(
        "The deployment recipe, whole process",
        rows,
        "The script reads the file, hands its bytes to the original's binding and writes what comes back.",
    )
