"""Saving models as TensorFlow 1 and 2 do, and running what comes out."""

import contextlib
import dataclasses
from pathlib import Path

import pytest
import tensorflow as tf
from tensorflow.core.protobuf import saved_model_pb2

from graph_transforms import transform_file
from support import graphs
from support.graphs import v1
from support.result import Request, Result

VARIABLES = ("Variable", "VariableV2", "VarHandleOp", "ReadVariableOp", "ResourceGather", "RestoreV2")
CALLS = ("PartitionedCall", "StatefulPartitionedCall")


def variable(*shape, name="w", resource=True, **options):
    return v1.get_variable(name, shape, initializer=v1.zeros_initializer(), use_resource=resource, **options)


@contextlib.contextmanager
def trained(net):
    """A session in which the variables no longer have their initial values."""
    with graphs.session() as session:
        session.run([v1.global_variables_initializer(), v1.local_variables_initializer()])
        for each in v1.trainable_variables():
            each.load(net.random(*each.shape, dtype=each.dtype.base_dtype), session)
        yield session


@dataclasses.dataclass
class Saved:
    """A model on disk, with what its output y was for `feeds`."""

    path: Path
    feeds: dict
    expected: object

    def freeze(self, transforms="sort_by_execution_order", outputs="y", **options):
        """Checks that the result holds no variable, computes the same, and passes its own verification."""
        result = frozen(self.path, transforms=transforms, outputs=outputs, verify=True, **options)
        graphs.assert_close([self.expected], result.run("y", feeds=self.feeds))
        assert all_ops(result.graph).isdisjoint(VARIABLES)
        assert result.report.verification.status == "passed", result.report.verification.reason
        return result


def checkpoint(net, y, saver=v1.train.Saver):
    """Saves the default graph as run/model.ckpt-7, with `y` under that name."""
    y, saver = tf.identity(y, name="y"), saver()
    (net.folder / "run").mkdir()
    with trained(net) as session:
        saver.save(session, str(net.folder / "run/model.ckpt"), global_step=7)
        session.run(v1.tables_initializer())
        return Saved(net.folder / "run", dict(net.feeds), session.run(y, net.feeds))


def signature(inputs, outputs):
    describe = v1.saved_model.build_tensor_info
    return v1.saved_model.build_signature_def(
        *({key: describe(tensor) for key, tensor in ends.items()} for ends in (inputs, outputs)), "custom/method"
    )


def v1_saved_model(net, y, signatures=None, tags=("serve",), **options):
    """Saves the default graph; by default with one signature, from all that is fed to `y`."""
    graph = v1.get_default_graph()
    inputs = {name.removesuffix(":0"): graph.get_tensor_by_name(name) for name in net.feeds}
    builder = v1.saved_model.Builder(str(net.folder / "saved"))
    with trained(net) as session:
        signatures = signatures or {"serving_default": signature(inputs, {"y": y})}
        builder.add_meta_graph_and_variables(session, list(tags), signatures, **options)
        builder.save()
        session.run(v1.tables_initializer())
        return Saved(net.folder / "saved", dict(net.feeds), session.run(y, net.feeds))


def v2_saved_model(folder, function, *specs, **state):
    """Saves `function` as the default signature of a module that tracks `state`."""
    module = tf.Module()
    for name, value in state.items():
        setattr(module, name, value)
    concrete = tf.function(function, autograph=False).get_concrete_function(*specs)
    tf.saved_model.save(module, str(folder / "saved"), concrete)
    return folder / "saved"


@contextlib.contextmanager
def editing(path):
    """Yields the first MetaGraphDef of a .meta file or a SavedModel folder, and writes it back."""
    path = path / "saved_model.pb" if path.is_dir() else path
    message = (v1.MetaGraphDef if path.suffix == ".meta" else saved_model_pb2.SavedModel).FromString(path.read_bytes())
    yield message if path.suffix == ".meta" else message.meta_graphs[0]
    path.write_bytes(message.SerializeToString())


def meta_graph(folder):
    (only,) = saved_model_pb2.SavedModel.FromString((folder / "saved_model.pb").read_bytes()).meta_graphs
    return only


def all_ops(graph_def):
    """The ops of the graph and of its functions."""
    return {node.op for nodes in (graph_def.node, *(f.node_def for f in graph_def.library.function)) for node in nodes}


def frozen(model, folder=None, **options):
    """The GraphDef that transform_file makes of a model. It goes beside the model, or into `folder`."""
    path = (folder or model.parent) / "frozen.pb"
    report = transform_file(model, path, **options)
    return Result(Request(None, report.inputs, report.outputs, "", {}), graphs.read(path), report)


def resaved(model, name="resaved", **options):
    """The SavedModel that transform_file makes of a model, which must pass verification."""
    report = transform_file(model, model.parent / name, output_format="saved_model", verify=True, **options)
    assert report.verification.status == "passed", report.verification.reason
    return model.parent / name


def refusal(model, **options):
    """The message with which transform_file refuses, having written nothing."""
    before = set(model.parent.iterdir())
    with pytest.raises((ValueError, RuntimeError)) as raised:
        transform_file(model, model.parent / "refused", **options)
    assert set(model.parent.iterdir()) == before
    return str(raised.value)


def served_by_v1(folder, feeds, key="serving_default", tags=("serve",)):
    with graphs.session(tf.Graph()) as session:
        ends = v1.saved_model.load(session, list(tags), str(folder)).signature_def[key]
        assert set(ends.inputs) == set(feeds)
        fetches = {name: info.name for name, info in ends.outputs.items()}
        return session.run(fetches, {ends.inputs[name].name: value for name, value in feeds.items()})


def served_by_v2(folder, feeds, key="serving_default"):
    with tf.__internal__.eager_context.eager_mode():
        model = tf.saved_model.load(str(folder))
        outputs = model.signatures[key](**{name: tf.constant(value) for name, value in feeds.items()})
        return {name: value.numpy() for name, value in outputs.items()}


def assert_serves(folder, feeds, expected, key="serving_default"):
    """Both of TensorFlow's loaders run the signature, which has these keys and gives these values."""
    for serve in (served_by_v1, served_by_v2):
        found = serve(folder, feeds, key)
        assert set(found) == set(expected)
        graphs.assert_close(expected.values(), [found[name] for name in expected])
