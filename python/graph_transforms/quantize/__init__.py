"""Utilities for building fake quantization into a graph, from tf.contrib.quantize."""

from graph_transforms.quantize import common

__all__ = ["common"]
