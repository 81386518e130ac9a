"""The scripts that people run today, timed as whole processes: scripts.py NAME ARGUMENT...

This file imports nothing of the benchmark, and TensorFlow only where it is used, so that it costs what they cost.
"""

import multiprocessing
import os
import sys
from collections.abc import Callable
from pathlib import Path


def command(name: str, *arguments: str | Path) -> list[str | Path]:
    return [sys.executable, "-I", __file__, name, *arguments]


def original(graph: bytes, output: str, transforms: str) -> bytes:
    from tensorflow.python.util._pywrap_transform_graph import TransformGraphWithStringInputs

    return bytes(TransformGraphWithStringInputs(graph, b"x", output.encode(), transforms.encode()))


def frozen(source: str, target: str, transforms: str) -> None:
    """The least that runs the original on a file: the bytes are not even parsed in Python."""
    Path(target).write_bytes(original(Path(source).read_bytes(), "y", transforms))


def saved_model(source: str, target: str, transforms: str, *flags: str) -> None:
    import tensorflow as tf
    from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

    model = tf.saved_model.load(source)
    function = convert_variables_to_constants_v2(model.signatures["serving_default"])
    graph = function.graph.as_graph_def()
    next(node for node in graph.node if node.name == function.outputs[0].op.name).name = "y"
    result = original(graph.SerializeToString(), "y", transforms)
    if "--verify" in flags:
        x = tf.random.uniform([size or 2 for size in function.inputs[0].shape])
        with tf.Graph().as_default(), tf.compat.v1.Session() as session:
            tf.import_graph_def(tf.compat.v1.GraphDef.FromString(result), name="")
            found = session.run("y:0", {"x:0": x.numpy()})
        tf.debugging.assert_near(found, model.signatures["serving_default"](x=x)["y"], atol=1e-3)
    Path(target).write_bytes(result)


def keras_file(source: str, target: str) -> None:
    """Only freezes, where we also optimise."""
    import keras
    import tensorflow as tf
    from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

    model = keras.models.load_model(source, compile=False)
    predict = tf.function(lambda x: model(x, training=False))
    function = convert_variables_to_constants_v2(predict.get_concrete_function(tf.TensorSpec(model.input_shape)))
    graph = function.graph.as_graph_def()
    next(node for node in graph.node if node.name == function.outputs[0].op.name).name = "y"
    Path(target).write_bytes(graph.SerializeToString())


def checkpoint(source: str, target: str) -> None:
    import tensorflow as tf

    v1, prefix = tf.compat.v1, tf.train.latest_checkpoint(source)
    with tf.Graph().as_default() as graph, v1.Session() as session:
        v1.train.import_meta_graph(f"{prefix}.meta", clear_devices=True).restore(session, prefix)
        result = v1.graph_util.convert_variables_to_constants(session, graph.as_graph_def(), ["y"])
    Path(target).write_bytes(result.SerializeToString())


def signature(source: str, target: str, shape: str) -> None:
    import tensorflow as tf
    from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

    model = tf.saved_model.load(source)
    function = serve = model.signatures["serving_default"]
    if shape:
        spec = tf.TensorSpec([int(size) for size in shape.split(",")], name="x")
        function = tf.function(lambda x: serve(x=x)).get_concrete_function(spec)
    function = convert_variables_to_constants_v2(function)
    graph = function.graph.as_graph_def()
    next(node for node in graph.node if node.name == function.outputs[0].op.name).name = "y"
    Path(target).write_bytes(graph.SerializeToString())


def graph_and_checkpoint(source: str, target: str, *flags: str) -> None:
    """What freeze_graph does, keeping the variable `state` and its initialiser."""
    import tensorflow as tf
    from google.protobuf import text_format

    v1, reader = tf.compat.v1, tf.train.load_checkpoint(source)
    graph_def = text_format.Parse(Path(source, "graph.pbtxt").read_text(), v1.GraphDef())
    suffix = "/ExponentialMovingAverage" if "--moving_averages" in flags else ""
    with tf.Graph().as_default() as graph, v1.Session() as session:
        tf.import_graph_def(graph_def, name="")
        for name in reader.get_variable_to_shape_map():
            if reader.has_tensor(name + suffix) and not name.endswith("Average"):
                assign = graph.get_operation_by_name(f"{name}/Assign")
                session.run(assign, {assign.inputs[1]: reader.get_tensor(name + suffix)})
        result = v1.graph_util.convert_variables_to_constants(
            session, graph_def, ["y", "init"], variable_names_blacklist=["state"]
        )
    Path(target).write_bytes(result.SerializeToString())


def halve_with_graph_def(source: str, target: str) -> None:
    """Halves the first convolution's kernel."""
    import tensorflow as tf

    graph = tf.compat.v1.GraphDef.FromString(Path(source).read_bytes())
    nodes = {node.name: node for node in graph.node}
    kernel = nodes[next(node for node in graph.node if node.op == "Conv2D").input[1]]
    while kernel.op == "Identity":
        kernel = nodes[kernel.input[0]]
    tensor = kernel.attr["value"].tensor
    tensor.CopyFrom(tf.make_tensor_proto(tf.make_ndarray(tensor) / 2))
    Path(target).write_bytes(graph.SerializeToString())


def halve_with_model(source: str, target: str) -> None:
    """The same job, our way."""
    import graph_transforms

    model = graph_transforms.load(source)
    kernel = model.nodes(op="Conv2D")[0].inputs[1]
    assert kernel.value is not None
    model.set_value(kernel, kernel.value / 2)
    model.save(target)


def pool(target: str, transforms: str, *sources: str) -> None:
    """One worker per core, each importing TensorFlow once; the largest models go first, to keep all of them busy."""
    Path(target).mkdir()
    ordered = sorted(sources, key=os.path.getsize, reverse=True)
    jobs = [(source, str(Path(target, Path(source).name)), transforms) for source in ordered]
    with multiprocessing.Pool(len(os.sched_getaffinity(0))) as workers:
        workers.starmap(frozen, jobs, chunksize=1)


if __name__ == "__main__":
    scripts: list[Callable[..., None]] = [
        frozen,
        saved_model,
        keras_file,
        checkpoint,
        signature,
        graph_and_checkpoint,
        pool,
        halve_with_graph_def,
        halve_with_model,
    ]
    {script.__name__: script for script in scripts}[sys.argv[1]](*sys.argv[2:])
