"""A .keras file to an optimised GraphDef, as a whole process, beside a script that uses TensorFlow alone."""

from tools.benchmark import scripts, tables, workloads
from tools.benchmark.bench import Bench


def run(bench: Bench) -> None:
    rows = []
    for workload in bench.selected([workloads.KERAS_RESNET]):
        race = bench.race_commands(
            workload.name,
            bench.transform_graph(workload.path, "--verify=false"),
            scripts.command("keras_file", workload.path, bench.peer_output),
        )
        # The same network, in a form that a session runs.
        rows.append({"Model": workload.name, **bench.columns(race, "Script", workloads.SAVED_RESNET)})
    tables.show(
        "Keras file to optimised GraphDef, whole process",
        rows,
        "The script calls load_model, tf.function and convert_variables_to_constants_v2. Ours is not verified.",
    )
