"""export_graphs beside a process pool over the original, and its cost per model as the batch grows."""

import json
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from tools.benchmark import checks, inference, pipelines, scripts, tables, workloads
from tools.benchmark.bench import Bench, Race
from tools.benchmark.checks import Verdict
from tools.benchmark.isolation import in_child

SAMPLES = 4


def export(bench: Bench, label: str, models: Sequence[Path], *flags: str) -> Race:
    command = [bench.bin_dir / "export_graphs", *models, f"--out_dir={bench.our_output}", *pipelines.DEPLOYMENT_FLAGS]
    return bench.race_commands(label, [*map(str, command), *flags])


def judge(folder: Path, models: Sequence[Path]) -> Verdict:
    statuses = [model["status"] for model in json.loads((folder / "report.json").read_text())["models"]]
    if statuses != ["ok"] * len(models):
        return Verdict(False, f"{statuses.count('ok')} of {len(models)} exported")
    for model in models[:: (len(models) - 1) // (SAMPLES - 1)]:
        verdict = checks.by_running(folder / model.name, in_child(partial(inference.evaluate, model)))
        if not verdict.passed:
            return Verdict(False, f"{model.name}: {verdict.text}")
    return Verdict(True, "passed")


def mixed(bench: Bench) -> None:
    folder = workloads.MIXED_BATCH.path
    models, rows = sorted(folder.iterdir()), []
    script = scripts.command("pool", bench.peer_output, pipelines.DEPLOYMENT, *models)
    pool = None if bench.ours_only else bench.timer.command(script, bench.peer_output)
    for verification, flags in ("off", ["--no_verify"]), ("on", []):
        label = f"{folder.name}, verification {verification}"
        race = Race(label, export(bench, label, models, *flags).ours, pool)
        rows.append(
            {
                "Our verification": verification,
                "Ours": tables.elapsed(race.ours),
                "Pool": tables.elapsed(pool),
                "Speed-up": race.speedup,
                "Check": bench.check(race, lambda: judge(bench.our_output, models)),
            }
        )
    sizes = [workloads.size_of(model) for model in models]
    tables.show(
        f"export_graphs, {len(models)} frozen models, whole process",
        rows,
        f"The models go from {tables.size(min(sizes))} to {tables.size(max(sizes))}, {tables.size(sum(sizes))} in all, "
        "and both sides apply the deployment recipe. The pool runs the original in one worker per core, imports "
        f"TensorFlow once in each and verifies nothing. The check reads our report and runs {SAMPLES} results.",
    )


def growth_row(bench: Bench, count: int) -> dict[str, str]:
    models = sorted(workloads.SMALL_BATCH.path.iterdir())[:count]
    race = export(bench, f"{workloads.SMALL_BATCH.name}, {count} models", models, "--no_verify")
    return {
        "Models": f"{count:,}",
        "Time": tables.elapsed(race.ours),
        "Per model": tables.duration(race.ours.seconds / count) if race.ours.finished else "-",
        "Peak of the largest process": tables.peak(race.ours),
        "Check": bench.check(race, lambda: judge(bench.our_output, models)),
    }


def run(bench: Bench) -> None:
    if bench.selects(workloads.MIXED_BATCH.name):
        mixed(bench)
    if bench.selects(workloads.SMALL_BATCH.name):
        tables.show("export_graphs on small models, no verification", [growth_row(bench, n) for n in (200, 2000)])
