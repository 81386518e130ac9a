"""Running, comparing and editing GraphDefs."""

import numpy as np
import tensorflow as tf
from google.protobuf import text_format

v1 = tf.compat.v1
v1.logging.set_verbosity(v1.logging.ERROR)

EIGHT_BIT = 0.05  # The tolerance for one or two layers of eight-bit arithmetic.


def parse(text):
    return text_format.Parse(text, v1.GraphDef())


def read(path):
    return v1.GraphDef.FromString(path.read_bytes())


def node(graph_def, name):
    (found,) = (candidate for candidate in graph_def.node if candidate.name == name)
    return found


def source(edge):
    """The node that `x`, `x:1` or `^x` comes from."""
    return edge.lstrip("^").partition(":")[0]


def without_defaults(graph_def):
    """Deletes every attribute that has its default value, as exporters do."""
    for each in graph_def.node:
        for attr in v1.get_default_graph().op_def_for_type(each.op).attr:
            if attr.name in each.attr and each.attr[attr.name] == attr.default_value:
                del each.attr[attr.name]


def load(graph_def):
    with tf.Graph().as_default() as graph:
        # Importing fills default attributes into its argument, so it gets a copy.
        tf.import_graph_def(v1.GraphDef.FromString(graph_def.SerializeToString()), name="")
    return graph


def session(graph=None, optimizers=True):
    """A session with TensorFlow's default optimisers, as users have, or else one that runs the graph as written."""
    config = v1.ConfigProto(intra_op_parallelism_threads=1, inter_op_parallelism_threads=1)
    config.operation_timeout_in_ms = 60_000  # A broken loop fails its test instead of hanging the run.
    if not optimizers:
        config.graph_options.rewrite_options.disable_meta_optimizer = True
        config.graph_options.optimizer_options.opt_level = v1.OptimizerOptions.L0
    return v1.Session(graph=graph, config=config)


def evaluate(graph_def, outputs, feeds, optimizers=True):
    """Runs the outputs that have no tensor (initialisers) first, then fetches the others."""
    graph = load(graph_def)
    fetches = []
    with session(graph, optimizers) as run:
        for name in outputs:
            if graph.get_operation_by_name(source(name)).outputs:
                fetches.append(name if ":" in name else f"{name}:0")
            else:
                run.run(name, feeds)
        return run.run(fetches, feeds) if fetches else []


def _scales(values):
    """For each element, the largest finite magnitude in the array, leaving out those that are huge beside it."""
    sizes = np.where(np.isfinite(values), np.abs(values), 0.0)
    if not sizes.any():
        return np.ones_like(sizes)
    least = min(sizes.max(), 1.0)
    # A gap of 100 times parts values of different kinds, such as scores and a mask.
    ladder = np.unique(np.maximum(sizes[sizes > 0], least))
    tops = ladder[np.append(ladder[1:] / 100 > ladder[:-1], True)]
    scales = tops[np.searchsorted(tops, sizes)]
    # A row or column far above the median one sets a scale for itself alone.
    for axis in range(sizes.ndim):
        peaks = sizes.max(tuple(other for other in range(sizes.ndim) if other != axis), keepdims=True)
        ordinary = peaks[peaks / 32 <= np.percentile(peaks[peaks > 0], 50, method="lower")].max()
        scales = np.minimum(scales, np.maximum(peaks, max(ordinary, least)))
    return scales


def assert_close(expected, found, tolerance=1e-4):
    """Floats may differ by `tolerance` times the size of ordinary expected values; other types must be equal."""
    for want, got in zip(map(np.asarray, expected), map(np.asarray, found), strict=True):
        assert (got.dtype, got.shape) == (want.dtype, want.shape)
        if want.dtype.kind == "f" or want.dtype == tf.bfloat16.as_numpy_dtype:
            scales = _scales(want.astype(float))
            np.testing.assert_allclose(got.astype(float) / scales, want.astype(float) / scales, rtol=0, atol=tolerance)
        else:
            np.testing.assert_array_equal(got, want)
