"""Usage, from the top of the checkout: python -m tools.benchmark [SUITE...] [--only REGEX]"""

import argparse
import importlib
import re
import shlex
import sys
import tempfile
import time
from pathlib import Path

from tools.benchmark.timing import Timer

SUITES = [
    *("results", "recipe", "transforms", "optimize", "objects", "process", "saved_model", "inputs", "latency"),
    *("keras_file", "start", "editing"),
    *("large", "pruning", "batch", "scaling", "lean", "unseen", "accuracy", "quantization"),
]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="python -m tools.benchmark",
        description="Times graph-transforms beside its peers. Markdown tables go to stdout and each case's times to "
        "stderr. Exits 1 if one of our runs fails or gives a wrong result.",
    )
    add = parser.add_argument
    add("suites", nargs="*", metavar="SUITE", help=f"any of {', '.join(SUITES)} (default: all)")
    add("--only", type=re.compile, default="", metavar="REGEX", help="pick cases by WORKLOAD or WORKLOAD/TRANSFORM")
    add("--ours_only", action="store_true", help="run no peer and no check, for profiling")
    add("--runs", type=int, help="runs per case (default: three or so; one when slow)")
    add("--time_cap", type=float, default=20, metavar="SECONDS", help="when to stop a library call (default: 20)")
    add("--bin_dir", type=Path, default=Path(sys.executable).parent, help="where our commands are, such as bazel-bin")
    arguments = parser.parse_args()
    if unknown := set(arguments.suites) - set(SUITES):
        parser.error(f"no suite named {', '.join(sorted(unknown))}; choose from {', '.join(SUITES)}")
    if arguments.time_cap <= 0 or (arguments.runs is not None and arguments.runs < 1):
        parser.error("--runs and --time_cap must be positive")
    return arguments


def main() -> int:
    arguments = parse_arguments()
    # These import TensorFlow, which --help should not wait for.
    from tools.benchmark import tables
    from tools.benchmark.bench import Bench
    from tools.benchmark.isolation import ChildFailedError

    print(f"`{shlex.join(['python', '-m', 'tools.benchmark', *sys.argv[1:]])}` on {tables.hardware()}.\n", flush=True)
    with tempfile.TemporaryDirectory(prefix="graph-transforms-benchmark-") as scratch:
        timer = Timer(arguments.time_cap, arguments.runs)
        bench = Bench(timer, arguments.only, arguments.ours_only, arguments.bin_dir, Path(scratch))
        for suite in arguments.suites or SUITES:
            start = time.perf_counter()
            try:
                importlib.import_module(f"tools.benchmark.suites.{suite}").run(bench)
            except ChildFailedError as error:
                bench.fault(suite, str(error))
            print(f"suite {suite} took {time.perf_counter() - start:.0f} s", file=sys.stderr)
    for fault in bench.faults:
        print(f"- **Fault:** {fault}")
    return 1 if bench.faults else 0


if __name__ == "__main__":
    sys.exit(main())
