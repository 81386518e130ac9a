"""Transforms for files, GraphDef objects and bytes."""

from __future__ import annotations

import os
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from graph_transforms._arguments import Names, StrPath, joined
from graph_transforms._loader import native
from graph_transforms.report import Report

if TYPE_CHECKING:
    from tensorflow.core.framework.graph_pb2 import GraphDef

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


def transform_file(
    in_graph: StrPath,
    out_graph: StrPath,
    *,
    inputs: Names = (),
    outputs: Names = (),
    transforms: Names = "optimize_for_inference",
    signature: str | None = None,
    tags: Names = (),
    output_format: Literal["graph_def", "saved_model"] = "graph_def",
    output_as_text: bool = False,
    verify: bool = False,
    verify_inputs: StrPath | None = None,
    verify_tolerance: float | None = None,
    load_library: StrPath | Iterable[StrPath] = (),
) -> Report:
    """Does what the transform_graph command does; the keywords are its flags.

    Raises ValueError for a bad request or model, and RuntimeError for a missing file or node, a failed write or a
    mismatch under `verify`. `out_graph` is then left as it was.
    """
    request = native.Request()
    request.in_graph = os.fsencode(in_graph)
    request.out_graph = os.fsencode(out_graph)
    request.inputs = joined(inputs)
    request.outputs = joined(outputs)
    request.transforms = joined(transforms, " ")
    request.signature = signature or ""
    request.tags = joined(tags)
    request.output_format = output_format
    request.output_as_text = output_as_text
    request.verify = verify
    request.verify_inputs = os.fsencode(verify_inputs or "")
    request.verify_tolerance = verify_tolerance
    libraries = [load_library] if isinstance(load_library, str | os.PathLike) else load_library
    request.load_library = [os.fsencode(library) for library in libraries]
    return Report.from_json(native.transform_file(request))


def model_files(in_graph: StrPath) -> list[Path]:
    """Every file that reading this model depends on."""
    return [Path(os.fsdecode(file)) for file in native.model_files(os.fsencode(in_graph))]
