"""How soon a SavedModel gives its first result, before and after optimize_for_inference."""

import subprocess
import time
from functools import partial
from pathlib import Path

import tensorflow as tf

from tools.benchmark import inference, tables, workloads
from tools.benchmark.bench import Bench
from tools.benchmark.isolation import in_child


def in_python(folder: Path) -> None:
    model = tf.saved_model.load(str(folder))
    serve = model.signatures["serving_default"]
    serve(x=tf.constant(inference.seeded_input(serve.structured_input_signature[1]["x"])))


def in_session(folder: Path) -> None:
    with tf.Graph().as_default() as graph, tf.compat.v1.Session() as session:
        signature = tf.compat.v1.saved_model.load(session, ["serve"], str(folder)).signature_def["serving_default"]
        x = graph.get_tensor_by_name(signature.inputs["x"].name)
        session.run(signature.outputs["y"].name, {x: inference.seeded_input(x)})


LOADERS = {"tf.saved_model.load": in_python, "Session": in_session}


def cpu_time(loader: str, folder: Path) -> float:
    start = time.process_time()
    LOADERS[loader](folder)
    return time.process_time() - start


def run(bench: Bench) -> None:
    rows = []
    for workload in bench.selected([workloads.SAVED_RESNET]):
        forms = {"Untouched": workload.path}
        for form, flags in {"Ours": [], "With --inline_weights": ["--inline_weights"]}.items():
            forms[form] = bench.scratch / form
            command = bench.transform_graph(workload.path, "--output_format=saved_model", "--quiet", *flags)
            subprocess.run([*command, f"--out_graph={forms[form]}"], check=True)
        for loader in LOADERS:
            times = {form: tables.duration(in_child(partial(cpu_time, loader, path))) for form, path in forms.items()}
            rows.append({"Model": workload.name, "Loader": loader, **times})
    tables.show("Starting a SavedModel", rows, "CPU time to load the model and make the first call, in a new process.")
