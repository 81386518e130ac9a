"""Quantizing the graph of the `net` fixture from a file, with real inputs and verification."""

import numpy as np

import graph_transforms
from support import graphs
from support.result import Result


def quantized(net, transforms, y, samples=None, **options):
    """`samples` are saved as the calibration inputs: a dict of arrays, or one array for the input x."""
    request = net.request(transforms, y)
    in_graph, out_graph = net.save(), net.folder / "quantized.pb"
    if samples is not None:
        options["calibration_inputs"] = net.folder / "samples.npz"
        np.savez(options["calibration_inputs"], **(samples if isinstance(samples, dict) else {"x": samples}))
    report = graph_transforms.transform_file(
        in_graph, out_graph, outputs=request.outputs, transforms=transforms, **options
    )
    return Result(request, graphs.read(out_graph), report)


def error(result, x):
    """The largest difference on these inputs, as a share of the largest output."""
    (expected,), (found,) = (each.run(feeds={"x:0": x}) for each in (result.before(), result))
    return np.abs(found - expected).max() / np.abs(expected).max()
