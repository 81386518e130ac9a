"""What each short route to eight bits keeps of a model's answers, on inputs that calibration has not seen."""

import importlib.util
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import tensorflow as tf

import graph_transforms
from tools.benchmark import inference, tables
from tools.benchmark.bench import Bench
from tools.benchmark.inference import Array
from tools.benchmark.isolation import in_child
from tools.benchmark.models import mobile, sentiment
from tools.benchmark.workloads import cached

EXAMPLES = Path(__file__).parents[3] / "examples"
CALIBRATION_SAMPLES = 100
SENTENCES = 400
BATCH = 50
CALLS = 30
ROUTES = ("quantize_weights", "quantize_nodes", "quantize_weights quantize_nodes")
TIGHTER = "quantize_weights quantize_nodes(max_error=0.1)"

Arrays = dict[str, Array]


@dataclass(frozen=True)
class Task:
    name: str
    model: Path
    output: str
    calibration: Arrays
    unseen: Arrays
    labels: Array | None


def split(name: str, model: Path, output: str, inputs: Arrays, labels: Array | None = None) -> Task:
    calibration = {key: array[:CALIBRATION_SAMPLES] for key, array in inputs.items()}
    unseen = {key: array[CALIBRATION_SAMPLES:] for key, array in inputs.items()}
    return Task(name, model, output, calibration, unseen, None if labels is None else labels[CALIBRATION_SAMPLES:])


def example() -> Task:
    data = np.load(EXAMPLES / "digits_test.npz")
    return split("example", EXAMPLES / "digits.pb", "probabilities", {"image": data["image"]}, data["label"])


def mobile_net() -> Task:
    _, images, _, labels = in_child(mobile.digits)
    return split("mobile", cached("mobile_digits", mobile.write), "probabilities", {"image": images}, labels)


def distilbert() -> Task:
    tokens = cached("reviews.npz", partial(sentiment.write_tokens, count=CALIBRATION_SAMPLES + SENTENCES))
    return split("distilbert", cached("distilbert", sentiment.write), "logits", dict(np.load(tokens)))


def transform(task: Task, route: str, result: Path) -> graph_transforms.Report:
    return graph_transforms.transform_file(
        task.model,
        result,
        transforms=f"optimize_for_inference {route}",
        calibration_inputs=task.calibration if route else None,
    )


def caller(task: Task, graph: Path) -> Callable[[slice], Array]:
    session = inference.load_graph(graph, optimizer=True)
    return lambda rows: session.run(f"{task.output}:0", {f"{key}:0": x[rows] for key, x in task.unseen.items()})


def scores_and_slowdown(task: Task, graph: Path, baseline: Path) -> tuple[Array, float]:
    """The two graphs take turns on one sample, so that a busy moment costs each alike."""
    calls = caller(task, graph), caller(task, baseline)
    count = len(next(iter(task.unseen.values())))
    scores = np.concatenate([calls[0](slice(start, start + BATCH)) for start in range(0, count, BATCH)])
    seconds = np.zeros((CALLS, 2))
    for turn, which in np.ndindex(seconds.shape):
        start = time.perf_counter()
        calls[which](slice(1))
        seconds[turn, which] = time.perf_counter() - start
    ours, theirs = seconds.min(axis=0)
    return scores, ours / theirs


def through_lite(task: Task, graph: Path, calibrate: bool) -> tuple[Array, int]:
    """With `calibrate`, the converter quantizes the model itself. Returns the scores and the size."""
    ((name, samples),) = task.calibration.items()
    served = graph.with_suffix(".served")
    graph_transforms.transform_file(graph, served, transforms="remove_device", output_format="saved_model")
    converter = tf.lite.TFLiteConverter.from_saved_model(str(served))
    converter.optimizations = [tf.lite.Optimize.DEFAULT]
    if calibrate:
        converter.representative_dataset = lambda: ([sample[None]] for sample in samples)
    model = converter.convert()
    interpreter = tf.lite.Interpreter(model_content=model)
    interpreter.allocate_tensors()
    scores = []
    for sample in task.unseen[name]:
        interpreter.set_tensor(interpreter.get_input_details()[0]["index"], sample[None])
        interpreter.invoke()
        scores.append(interpreter.get_tensor(interpreter.get_output_details()[0]["index"])[0])
    return np.array(scores), len(model)


def rows(task: Task, scratch: Path) -> list[dict[str, str]]:
    baseline, result = scratch / "float.pb", scratch / "quantized.pb"
    size = in_child(partial(transform, task, "", baseline)).after.bytes
    expected, _ = in_child(partial(scores_and_slowdown, task, baseline, baseline))

    def row(route: str, scores: Array, result_size: int) -> dict[str, str]:
        labels = scores.argmax(axis=1)
        return {
            "Model": task.name,
            "Route": route,
            "Size": f"{tables.size(result_size)} ({result_size / size:.3f})",
            "Accuracy": "-" if task.labels is None else f"{np.mean(labels == task.labels):.2%}",
            "Labels kept": f"{np.sum(labels == expected.argmax(axis=1))} of {len(labels)}",
            "RMS error": f"{np.sqrt(np.mean(np.square(scores - expected))):.2g}",
        }

    found = [row("float", expected, size)]
    for route in (*ROUTES, TIGHTER) if task.labels is None else ROUTES:
        report = in_child(partial(transform, task, route, result))
        print(f"{task.name}, {route}: {report.seconds:.0f} s", *report.notes, sep="\n  ", file=sys.stderr)
        scores, slowdown = in_child(partial(scores_and_slowdown, task, result, baseline))
        found.append(row(f"`{route}`", scores, report.after.bytes) | {"Call": tables.times(slowdown)})
    if task.labels is not None:
        in_child(partial(transform, task, "fake_quantize", result))
        found.append(
            row("`fake_quantize`, then TensorFlow Lite", *in_child(partial(through_lite, task, result, False)))
        )
        found.append(row("TensorFlow Lite's own quantization", *in_child(partial(through_lite, task, baseline, True))))
    return found


def run(bench: Bench) -> None:
    tasks = {"example": example, "mobile": mobile_net, "distilbert": distilbert}
    if not importlib.util.find_spec("transformers"):
        print("distilbert is left out: it needs the package's `benchmark` extra", file=sys.stderr)
        del tasks["distilbert"]
    tables.show(
        "Quantization with calibration inputs",
        [row for name, task in tasks.items() if bench.selects(name) for row in rows(task(), bench.scratch)],
        f"Each route follows `optimize_for_inference`, with {CALIBRATION_SAMPLES} calibration "
        f"samples. Call is the best of {CALLS} on one sample, against the float model's.",
    )
