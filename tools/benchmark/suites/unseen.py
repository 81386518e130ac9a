"""The library measurements again, on three architectures that the code was not tuned on."""

from tools.benchmark import workloads
from tools.benchmark.bench import Bench
from tools.benchmark.suites import optimize, transforms


def run(bench: Bench) -> None:
    transforms.matrix(bench, "Other architectures: each transform, native binding", workloads.UNSEEN)
    optimize.table(bench, "Other architectures: optimize_for_inference, native binding", workloads.UNSEEN)
