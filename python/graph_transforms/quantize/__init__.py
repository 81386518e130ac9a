"""Quantization-aware training, as in tf.contrib.quantize."""

from graph_transforms.quantize import common
from graph_transforms.quantize.rewrite import (
    create_eval_graph,
    create_training_graph,
    experimental_create_eval_graph,
    experimental_create_training_graph,
)

__all__ = [
    "common",
    "create_eval_graph",
    "create_training_graph",
    "experimental_create_eval_graph",
    "experimental_create_training_graph",
]
