"""Transforms for files, GraphDef objects and bytes."""

from __future__ import annotations

import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from graph_transforms._arguments import Names, StrPath, joined
from graph_transforms._calibration import as_path
from graph_transforms._loader import native
from graph_transforms._options import OPTIONS, RunOptions
from graph_transforms._sources import readable
from graph_transforms.report import Report

if TYPE_CHECKING:
    from tensorflow.core.framework.graph_pb2 import GraphDef
    from typing_extensions import Unpack

TransformGraphWithStringInputs = native.TransformGraphWithStringInputs


def TransformGraph(input_graph_def: GraphDef, inputs: Names, outputs: Names, transforms: Names) -> GraphDef:
    """Returns a transformed copy of the graph. Raises the `tf.errors` class that matches the cause of a failure."""
    try:
        result = TransformGraphWithStringInputs(
            input_graph_def.SerializeToString(deterministic=True),
            joined(inputs),
            joined(outputs),
            joined(transforms, " "),
        )
    except (ValueError, RuntimeError) as error:
        from tensorflow.python.framework import errors_impl

        code = getattr(error, "error_code", errors_impl.INTERNAL)
        raise errors_impl.exception_type_from_error_code(code)(None, None, str(error)) from None
    return type(input_graph_def).FromString(result)


def native_request(**options: object) -> native.Request:
    """An option that is None keeps its default."""
    request = native.Request()
    for name, given in options.items():
        if name not in OPTIONS:
            raise TypeError(f"there is no option {name!r}; the options are {', '.join(OPTIONS)}")
        if given is not None:
            value = OPTIONS[name].normalized(given)
            for item in value if isinstance(value, list) else [value]:
                request.set(name, os.fsencode(str(item)))
    return request


def transform_file(in_graph: StrPath | object, out_graph: StrPath, **options: Unpack[RunOptions]) -> Report:
    """Does what the transform_graph command does; the keywords are its flags.

    `in_graph` may also be a live Keras model, tf.Module or concrete function.
    `calibration_inputs` may also be an iterable of batches: dicts of arrays by input, or arrays for the only input.

    It prints nothing, unless `explain=True` or `quiet=False` asks for what the command would print.

    Raises ValueError for a bad request or model, and RuntimeError for a missing file or node, a failed write or a
    mismatch under `verify`. `out_graph` is then left as it was.
    """
    options.setdefault("quiet", True)
    with readable(in_graph) as path, as_path(options.get("calibration_inputs")) as options["calibration_inputs"]:
        report, text = native.transform_file(native_request(in_graph=path, out_graph=out_graph, **options))
    if options.get("explain") or not options["quiet"]:
        sys.stderr.write(text)
    return Report.from_json(report)


def files_read_by(request: native.Request) -> list[Path]:
    """Every file that the result depends on, starting with the one that holds the graph."""
    return [Path(os.fsdecode(file)) for file in native.files_read_by(request)]
