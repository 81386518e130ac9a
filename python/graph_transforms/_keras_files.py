"""Loading a .keras or .h5 file without running code from it."""

import importlib.util
import json
import os
import zipfile
from collections.abc import Iterator
from typing import Any

from graph_transforms._tracing import gist

_PASS_THE_MODEL = "If you trust the file, load it in Python and pass the model to graph_transforms.transform_file"
# Keras 2 saved `x + y` and the like as calls of any function of TensorFlow. These only compute.
_CALLERS = ("TFOpLambda", "SlicingOpLambda", "TensorFlowOpLayer", "ClassMethod", "InstanceMethod", "InstanceProperty")
_PURE_MODULES = ("__operators__", "math", "nn", "linalg", "image", "signal")
_PURE_FUNCTIONS = ("cast", "clip_by_value", "concat", "expand_dims", "reshape", "shape", "split", "stack", "transpose")


def _describe(path: str) -> tuple[str, str, Any]:
    """The extension that Keras expects of the file, the release that wrote it, and the model's configuration."""
    with open(path, "rb") as file:
        is_archive = file.read(2) == b"PK"
    if is_archive:
        with zipfile.ZipFile(path) as archive:
            metadata, config = (json.loads(archive.read(name)) for name in ("metadata.json", "config.json"))
        return ".keras", metadata.get("keras_version", ""), config
    import h5py

    with h5py.File(path, "r") as hdf5:
        version, config = hdf5.attrs.get("keras_version", ""), hdf5.attrs.get("model_config")
    return ".h5", os.fsdecode(version), config and json.loads(config)


def _objects(config: Any) -> Iterator[dict[str, Any]]:
    """Each layer, function or other object in a configuration, less those that only training uses."""
    if isinstance(config, dict):
        if isinstance(config.get("class_name"), str):
            yield config
        config = [value for key, value in config.items() if key != "compile_config"]
    if isinstance(config, list):
        for item in config:
            yield from _objects(item)


def _settings(entry: dict[str, Any]) -> dict[str, Any]:
    settings = entry.get("config")
    return settings if isinstance(settings, dict) else {"name": settings}


def _holds_bytecode(entry: dict[str, Any]) -> bool:
    settings = _settings(entry)
    return entry["class_name"] == "Lambda" and (
        "lambda" in (settings.get("function_type"), settings.get("output_shape_type"))
        or any(inner["class_name"] == "__lambda__" for inner in _objects(settings))
    )


def _is_foreign(entry: dict[str, Any]) -> bool:
    """Whether it names code outside Keras's own layers."""
    if entry["class_name"] in _CALLERS:
        function = str(_settings(entry).get("function")).removeprefix("compat.v1.")
        return function.partition(".")[0] not in _PURE_MODULES and function not in _PURE_FUNCTIONS
    package = str(entry.get("module") or "keras").partition(".")[0]
    return entry["class_name"] == "Lambda" or package not in ("keras", "tf_keras")


def _is_unknown(entry: dict[str, Any], keras: Any) -> bool:
    name = entry["class_name"]
    if keras.saving.get_registered_object(entry.get("registered_name") or name):
        return False
    is_layer = "name" in _settings(entry) and "trainable" in _settings(entry)  # An .h5 file names no modules.
    return _is_foreign(entry) or (
        is_layer and not hasattr(keras.layers, name) and name not in ("Functional", "Model", "Sequential", *_CALLERS)
    )


def _refuse(entries: list[dict[str, Any]]) -> None:
    if entries:
        names = dict.fromkeys(f"{entry['class_name']} '{_settings(entry).get('name')}'" for entry in entries)
        raise ValueError(f"it needs code that is not part of Keras: {', '.join(names)}. {_PASS_THE_MODEL}")


def load(path: str, scratch: str) -> Any:
    try:
        extension, version, config = _describe(path)
    except (OSError, KeyError, ValueError, zipfile.BadZipFile) as error:
        raise ValueError(f"it is a .keras or .h5 file that is cut short or damaged ({gist(error)})") from None
    if not config:
        raise ValueError("it is an HDF5 file with no model in it, such as save_weights writes; use model.save")
    objects = list(_objects(config))
    _refuse([entry for entry in objects if _holds_bytecode(entry)])
    # Keras 3 cannot read all that Keras 2 wrote, but tf_keras's safe mode is too weak for a file that names code.
    is_old = not version.startswith("3")
    use_old = is_old and not any(map(_is_foreign, objects)) and importlib.util.find_spec("tf_keras")
    keras = importlib.import_module("tf_keras" if use_old else "keras")
    link = os.path.join(scratch, "model" + extension)  # Keras goes by the name.
    os.symlink(os.path.abspath(path), link)
    try:
        return keras.models.load_model(link, compile=False, safe_mode=True)
    except Exception as error:
        _refuse([entry for entry in objects if _is_unknown(entry, keras)])
        advice = "It is from Keras 2, which `pip install tf_keras` reads" if is_old and not use_old else _PASS_THE_MODEL
        raise ValueError(f"Keras cannot load it ({gist(error).replace(link, path)}). {advice}") from None
