"""Models that only Python can open: Keras files and live objects.

The extension asks for them to be traced when it comes to read them, so its messages name what the user gave.
"""

from __future__ import annotations

import contextlib
import contextvars
import os
import reprlib
from collections.abc import Iterator

from graph_transforms._arguments import is_path
from graph_transforms._loader import MutedStderr, native

_live: contextvars.ContextVar[dict[bytes, object]] = contextvars.ContextVar("live models")


@contextlib.contextmanager
def readable(source: object) -> Iterator[bytes]:
    """Yields what the extension takes as the path of any model: a file or folder, or a live Keras model, tf.Module,
    tf.function or concrete function. The extension must read it in this block, on this thread."""
    if is_path(source):
        yield os.fsencode(source)  # type: ignore[arg-type]
        return
    if not any(
        kind.__module__.startswith(("tensorflow.python.", "keras.", "tf_keras.")) for kind in type(source).__mro__
    ):
        raise ValueError(
            "in_graph must be a path, a Keras model, a tf.Module or a concrete function (or, for load(), a GraphDef), "
            f"not the {type(source).__name__} {reprlib.repr(source)}"
        )
    name = f"<{type(source).__name__} object>".encode()
    token = _live.set(_live.get({}) | {name: source})
    try:
        yield name
    finally:
        _live.reset(token)


def trace(name: bytes, folder: bytes) -> bytes | None:
    """Writes a Keras file or a live model to `folder` as a SavedModel, or returns why it cannot."""
    try:
        with MutedStderr():
            from graph_transforms import _keras_files, _tracing
        with _tracing.quietly():
            model = _live.get({}).get(name)
            if model is None:
                model = _keras_files.load(os.fsdecode(name), os.path.dirname(os.fsdecode(folder)))
            _tracing.save(model, os.fsdecode(folder))
    except Exception as error:  # Keras, h5py and a model's own code may raise anything.
        return (str(error) or type(error).__name__).encode(errors="replace")
    return None


def keras_releases(file: os.PathLike[str]) -> list[str]:
    """Those that are installed, if the file is one that Keras reads."""
    if not native.needs_tracing(os.fsencode(file)):
        return []
    from importlib import metadata

    return [f"{name} {found.version}" for name in ("keras", "tf_keras") for found in metadata.distributions(name=name)]
