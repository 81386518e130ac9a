"""Other kinds of input to a GraphDef, unverified, as a whole process, beside a script with TensorFlow alone."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from tools.benchmark import scripts, tables, workloads
from tools.benchmark.bench import Bench
from tools.benchmark.models import networks, training
from tools.benchmark.timing import Command
from tools.benchmark.workloads import Workload

KERAS_MODULE = Workload(
    "ResNet50-module", lambda path: training.save_as_module(networks.application("ResNet50"), path), ""
)
TRAINED = Workload("trained-100MB", training.write_folder, "")
AVERAGED = Workload("averaged-100MB", lambda path: training.write_folder(path, scale=training.AVERAGE_SCALE), "")
STREAMING = Workload("streaming-100MB", lambda path: training.write_folder(path, streaming=True), "")


@dataclass(frozen=True)
class Kind:
    name: str
    source: Workload
    like: Workload  # The model whose output the result must have.
    commands: Callable[[Bench, Path], tuple[Command, Command]]


def signature(shape: str = "") -> Callable[[Bench, Path], tuple[Command, Command]]:
    flags = [f"--input_shape=x:{shape}"] if shape else []
    return lambda bench, model: (
        bench.transform_graph(model, *flags),
        scripts.command("signature", model, bench.peer_output, shape),
    )


def graph_file(*flags: str) -> Callable[[Bench, Path], tuple[Command, Command]]:
    return lambda bench, folder: (
        bench.transform_graph(folder / "graph.pbtxt", f"--input_checkpoint={folder}", "--outputs=y", *flags),
        scripts.command("graph_and_checkpoint", folder, bench.peer_output, *flags),
    )


KINDS = [
    Kind("Keras 3, tf.saved_model.save", KERAS_MODULE, workloads.SAVED_RESNET, signature()),
    Kind("--input_shape", workloads.SAVED_RESNET, workloads.SAVED_RESNET, signature("1,224,224,3")),
    Kind("--input_checkpoint", TRAINED, TRAINED, graph_file()),
    Kind("--moving_averages", TRAINED, AVERAGED, graph_file("--moving_averages")),
    Kind("State", STREAMING, STREAMING, graph_file()),
]


def run(bench: Bench) -> None:
    rows = []
    for kind in KINDS:
        label = f"{kind.source.name}/{kind.name}"
        if bench.selects(label):
            race = bench.race_commands(label, *kind.commands(bench, kind.source.path))
            rows.append({"Input": kind.name, "Model": kind.source.name, **bench.columns(race, "Script", kind.like)})
    tables.show(
        "Other kinds of input to a GraphDef, whole process",
        rows,
        "The scripts only load and freeze, with convert_variables_to_constants or its _v2. Ours also runs "
        "optimize_for_inference. Neither verifies.",
    )
