"""strip_pruning_vars, as a whole process, beside a script that restores and freezes with tf.compat.v1."""

from tools.benchmark import scripts, tables, workloads
from tools.benchmark.bench import Bench


def run(bench: Bench) -> None:
    rows = []
    for workload in bench.selected([workloads.PRUNED]):
        flags = [f"--checkpoint_dir={workload.path}", "--output_node_names=y"]
        flags += [f"--output_dir={bench.our_output.parent}", f"--filename={bench.our_output.name}"]
        race = bench.race_commands(
            workload.name,
            [bench.bin_dir / "strip_pruning_vars", *flags],
            scripts.command("checkpoint", workload.path, bench.peer_output),
        )
        rows.append({"Checkpoint": workload.name, **bench.columns(race, "Script", workload)})
    tables.show(
        "strip_pruning_vars, whole process",
        rows,
        "The script restores the checkpoint and freezes it with tf.compat.v1; it leaves the masks unapplied.",
    )
