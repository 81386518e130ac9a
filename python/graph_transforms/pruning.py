"""Freezes pruned models with their masks multiplied in, as tf.contrib.model_pruning did."""

from __future__ import annotations

import logging
import os
from typing import TYPE_CHECKING

from graph_transforms._arguments import Names, StrPath, joined
from graph_transforms._loader import native
from graph_transforms._transform import native_request, transform_file
from graph_transforms._wording import printable
from graph_transforms.report import Report

if TYPE_CHECKING:
    from tensorflow.core.framework.graph_pb2 import GraphDef

_logger = logging.getLogger(__name__)


def _required(output_node_names: Names) -> str:
    names = joined(output_node_names)
    if not names.replace(",", "").strip():
        raise ValueError("output_node_names is required; summarize_graph lists the likely ones")
    return names


def _existing(checkpoint_dir: StrPath) -> StrPath:
    """A folder that is not there is a ValueError here, as it was in tf.contrib."""
    path = os.path.expanduser(checkpoint_dir)
    if not any(os.path.exists(path + suffix) for suffix in ("", ".index", ".meta")):
        raise ValueError(f"there is no checkpoint or SavedModel at '{path}'")
    return checkpoint_dir


def _log(report: Report) -> None:
    for layer in report.masked:
        _logger.info(
            "%s has %d values, %.2f%% zeros",
            printable(layer.name),
            layer.values,
            100 * layer.zeros / (layer.values or 1),
        )
    for note in report.notes:
        _logger.info("%s", printable(note))
    for warning in report.warnings:
        _logger.warning("%s", printable(warning))


def _graph_def(encoded: bytes, report: str) -> GraphDef:
    from tensorflow.core.framework.graph_pb2 import GraphDef

    _log(Report.from_json(report))
    return GraphDef.FromString(encoded)


def strip_pruning_vars(checkpoint_dir: StrPath, output_node_names: Names, output_dir: StrPath, filename: str) -> None:
    """Writes the frozen, stripped graph of a training folder, checkpoint prefix or SavedModel."""
    path = os.path.join(output_dir, filename)
    outputs = _required(output_node_names)
    _log(transform_file(_existing(checkpoint_dir), path, outputs=outputs, transforms="strip_pruning_vars"))
    _logger.info("Wrote %s", path)


def graph_def_from_checkpoint(checkpoint_dir: StrPath, output_node_names: Names) -> GraphDef:
    """Returns what the outputs need, with variables as constants. The masks are still in it."""
    path, outputs = _existing(checkpoint_dir), _required(output_node_names)
    request = native_request(in_graph=path, outputs=outputs, transforms="drop_training_updates")
    return _graph_def(*native.transform_file_to_bytes(request))


def strip_pruning_vars_fn(input_graph_def: GraphDef, output_node_names: Names) -> GraphDef:
    """Returns a copy of a frozen graph in which each masked weight is one constant."""
    encoded = input_graph_def.SerializeToString(deterministic=True)
    return _graph_def(*native.transform_bytes(encoded, _required(output_node_names), "strip_pruning_vars"))
