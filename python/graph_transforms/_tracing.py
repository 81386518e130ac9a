"""From a live model to a SavedModel whose signature is what the model computes at inference."""

import contextlib
import io
import re
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import tensorflow as tf
from tensorflow.core.protobuf import saved_model_pb2

from graph_transforms._numbering import renumber

_LONGEST_GIST = 300


def gist(error: Exception) -> str:
    """Keras's messages run to pages, with colours."""
    text = " ".join(re.sub(r"\x1b\[\d+m", "", str(error)).split()) or type(error).__name__
    return text if len(text) <= _LONGEST_GIST else text[:_LONGEST_GIST] + "..."


@contextlib.contextmanager
def quietly() -> Iterator[None]:
    """Also leaves the graph mode that a TensorFlow 1 program may be in."""
    with warnings.catch_warnings(), tf.__internal__.eager_context.eager_mode():
        warnings.simplefilter("ignore")
        yield


def _packages_of(model: Any) -> set[str]:
    return {kind.__module__.partition(".")[0] for kind in type(model).__mro__}


def _keyed(outputs: Any) -> dict[str, Any]:
    """With the keys that model.export gives."""
    if isinstance(outputs, dict) and not any(map(tf.nest.is_nested, outputs.values())):
        return dict(outputs)
    return {f"output_{index}": output for index, output in enumerate(tf.nest.flatten(outputs))}


def _input_specs(model: Any) -> Any:
    """In the structure that the model is called with, or None for a subclass, which does not declare its inputs."""
    if not getattr(model, "inputs", None):
        return None
    inputs = (
        model.inputs[0]
        if len(model.inputs) == 1 and not isinstance(getattr(model, "input", None), dict)
        else model.input
    )
    specs = [tf.TensorSpec(each.shape, each.dtype, each.name) for each in tf.nest.flatten(inputs)]
    if isinstance(inputs, dict) and len(inputs) == len(specs):
        return {key: tf.TensorSpec.from_spec(spec, key) for key, spec in zip(sorted(inputs), specs, strict=True)}
    return tf.nest.pack_sequence_as(inputs, specs)


def _save_function(function: Any, folder: str, resources: list[Any]) -> None:
    """Saving only what the function uses is much quicker than saving a Keras model."""
    holder = tf.Module()
    # The order of `variables` changes from run to run, and would show in the result.
    places = {id(handle): place for place, handle in enumerate(function.captured_inputs)}
    holder.used = [*sorted(function.variables, key=lambda variable: places.get(id(variable.handle), -1)), *resources]
    tf.saved_model.save(holder, folder, function, tf.saved_model.SaveOptions(experimental_custom_gradients=False))


def _save_keras(model: Any, folder: str) -> None:
    if "keras" in _packages_of(model):
        import keras

        if keras.backend.backend() != "tensorflow":
            raise ValueError(f"Keras is using {keras.backend.backend()}; set KERAS_BACKEND=tensorflow")
    specs = _input_specs(model)
    if specs is None:
        with contextlib.redirect_stdout(io.StringIO()):
            model.export(folder)
        return
    predict = tf.function(lambda inputs: _keyed(model(inputs, training=False)))
    members = [member for layer in model._flatten_layers() for member in vars(layer).values()]
    tables = [member for member in members if isinstance(member, tf.saved_model.experimental.TrackableResource)]
    _save_function(predict.get_concrete_function(specs), folder, tables)


def save(model: Any, folder: str) -> None:
    try:
        if _packages_of(model) & {"keras", "tf_keras"}:
            _save_keras(model, folder)
        elif isinstance(model, tf.types.experimental.ConcreteFunction):
            _save_function(model, folder, [])
        elif isinstance(model, tf.types.experimental.PolymorphicFunction):
            _save_function(model.get_concrete_function(), folder, [])
        else:
            tf.saved_model.save(model, folder, getattr(model, "signatures", None))
    except Exception as error:
        advice = "Pass a concrete function, or a tf.Module that holds it and its tables"
        raise ValueError(f"TensorFlow cannot trace it ({gist(error).replace(folder, '')}). {advice}") from None
    file = Path(folder, "saved_model.pb")
    saved = saved_model_pb2.SavedModel.FromString(file.read_bytes())
    (meta,) = saved.meta_graphs
    if all(key.startswith("__saved_model") for key in meta.signature_def):
        raise ValueError(
            "it has no signature; pass a concrete function, or give the module one tf.function with an input_signature"
        )
    renumber(meta.graph_def)
    file.write_bytes(saved.SerializeToString(deterministic=True))
