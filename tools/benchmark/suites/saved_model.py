"""A SavedModel to an optimised GraphDef, as a whole process, beside the script that people use today."""

from tools.benchmark import pipelines, scripts, tables, workloads
from tools.benchmark.bench import Bench


def run(bench: Bench) -> None:
    rows = []
    for workload in bench.selected([workloads.SAVED_RESNET]):
        for verified, flags in ("no", []), ("yes", ["--verify"]):
            race = bench.race_commands(
                f"{workload.name}, verified: {verified}",
                bench.transform_graph(workload.path, verify=bool(flags)),
                scripts.command("saved_model", workload.path, bench.peer_output, pipelines.DEPLOYMENT, *flags),
            )
            rows.append({"Model": workload.name, "Verified": verified, **bench.columns(race, "Script", workload)})
    tables.show(
        "SavedModel to optimised GraphDef, whole process",
        rows,
        "The script calls tf.saved_model.load, convert_variables_to_constants_v2 and the original's deployment recipe. "
        "To verify, it runs each model once; we run the result twice, with oneDNN off and on. A peak is that of the "
        "largest process, and we verify in three.",
    )
