"""What each way to eight bits does to the size and accuracy of the example model, ours beside the original's."""

import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

from tensorflow.python.util import _pywrap_transform_graph

import graph_transforms
from tools.benchmark import pipelines, tables
from tools.benchmark.bench import Bench
from tools.benchmark.isolation import in_child

EXAMPLES = Path(__file__).parents[3] / "examples"
LOGGING = 'insert_logging(op=RequantizationRange, show_name=true, message="__requant_min_max:")'
Binding = Callable[[bytes, bytes, bytes, bytes], bytes]


def run_digits(graph: Path, *flags: str) -> subprocess.CompletedProcess[str]:
    command = [sys.executable, str(EXAMPLES / "run_digits.py"), str(graph), *flags]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def variants(binding: Binding, scratch: Path) -> Iterator[tuple[str, Path]]:
    def transform(source: Path, name: str, transforms: str) -> Path:
        result, words = scratch / name, (b"image", b"probabilities", transforms.encode())
        in_child(lambda: result.write_bytes(binding(source.read_bytes(), *words)))
        return result

    model = EXAMPLES / "digits.pb"
    yield "float, deployment recipe", transform(model, "float", pipelines.DEPLOYMENT)
    yield "quantize_weights", transform(model, "weights", f"{pipelines.DEPLOYMENT} quantize_weights")
    yield "eight-bit", (eight_bit := transform(model, "eight_bit", pipelines.EIGHT_BIT))
    log = scratch / "ranges.log"
    log.write_text(run_digits(transform(eight_bit, "logged", LOGGING), "--calibrate").stderr)
    freeze = f'freeze_requantization_ranges(min_max_log_file="{log}")'
    yield "eight-bit, calibrated", transform(eight_bit, "calibrated", freeze)


def run(bench: Bench) -> None:
    if not bench.selects("digits"):
        return
    bindings: dict[str, Binding] = {"Our": graph_transforms.TransformGraphWithStringInputs}
    if not bench.ours_only:
        bindings["Original's"] = _pywrap_transform_graph.TransformGraphWithStringInputs
    rows: dict[str, dict[str, str]] = {}
    for whose, binding in bindings.items():
        for name, graph in variants(binding, bench.scratch):
            done = run_digits(graph)
            if done.returncode != 0 and whose == "Our":
                bench.fault(name, done.stderr[-200:])
            row = rows.setdefault(name, {"Model": name})
            row[f"{whose} size"] = tables.size(graph.stat().st_size)
            row[f"{whose} accuracy"] = done.stdout.strip() or "does not run"
    note = "Calibrated on 100 held-out images of examples/digits_test.npz, and measured on the other 350."
    tables.show("Size and accuracy of the example model", list(rows.values()), note)
