"""A SavedModel to an optimised GraphDef, as a whole process, beside the script that people use today."""

from tools.benchmark import pipelines, scripts, tables, workloads
from tools.benchmark.bench import Bench


def run(bench: Bench) -> None:
    rows = []
    for workload in bench.selected([workloads.SAVED_RESNET]):
        race = bench.race_commands(
            workload.name,
            bench.transform_graph(workload.path),
            scripts.command("saved_model", workload.path, bench.peer_output, pipelines.DEPLOYMENT),
        )
        rows.append({"Model": workload.name, **bench.columns(race, "Script", workload)})
    tables.show(
        "SavedModel to optimised GraphDef, whole process",
        rows,
        "The script calls tf.saved_model.load, convert_variables_to_constants_v2 and the original's deployment recipe.",
    )
