import concurrent.futures
import mmap

import numpy as np
import pytest
import tensorflow as tf

from graph_transforms import TransformGraph, TransformGraphWithStringInputs
from support import graphs
from support.commands import python
from support.graphs import v1

RECIPE = "fold_constants fold_old_batch_norms quantize_weights"

# Starts from several threads at once, so that they race to load TensorFlow's kernels.
SCRIPT = """
import concurrent.futures, pathlib, sys
when, model, expected = sys.argv[1:]
if when == "before":
    import tensorflow as tf
import graph_transforms

def transform(_):
    return graph_transforms.TransformGraphWithStringInputs(pathlib.Path(model).read_bytes(), "x", "y", RECIPE)

with concurrent.futures.ThreadPoolExecutor(4) as pool:
    assert set(pool.map(transform, range(4))) == {pathlib.Path(expected).read_bytes()}
if when == "never":
    assert "tensorflow" not in sys.modules
else:
    import tensorflow as tf
    assert float(tf.exp(0.0)) == 1.0
    assert transform(0) == pathlib.Path(expected).read_bytes()
""".replace("RECIPE", repr(RECIPE))


@pytest.fixture
def model(net):
    kernel = tf.tanh(net.weights(3, 3, 2, 1024))
    tf.identity(net.batch_norm(net.conv(net.image(), kernel)), name="y")
    return net.save()


def transformed(data):
    return TransformGraphWithStringInputs(data, "x", "y", RECIPE)


@pytest.mark.parametrize("when", ["before", "after", "never"])
def test_tensorflow_may_be_imported_at_any_time(model, when):
    expected = model.with_name("expected.pb")
    expected.write_bytes(transformed(model.read_bytes()))
    done = python(SCRIPT, when, model, expected)
    assert when != "never" or not done.stderr


def test_threads_do_not_disturb_each_other(model):
    data = model.read_bytes()
    recipes = [RECIPE, "fold_constants round_weights", "quantize_nodes", "obfuscate_names"] * 4

    def transform(recipe):
        return TransformGraphWithStringInputs(data, "x", "y", recipe)

    with concurrent.futures.ThreadPoolExecutor(8) as pool:
        assert list(pool.map(transform, recipes)) == list(map(transform, recipes))


@pytest.mark.parametrize(
    "wrap",
    [
        bytearray,
        memoryview,
        pytest.param(lambda data: memoryview(b"." + data)[1:], id="unaligned"),
        pytest.param(lambda data: np.frombuffer(data, np.uint8).copy(), id="array"),
        pytest.param(lambda data: np.repeat(np.frombuffer(data, np.uint8), 2)[::2], id="strided"),
    ],
)
def test_the_graph_may_be_any_buffer_and_is_not_written_to(model, wrap):
    data = model.read_bytes()
    buffer = wrap(data)
    result = transformed(buffer)
    assert type(result) is bytes
    assert result == transformed(data)
    assert bytes(buffer) == model.read_bytes()


def test_a_mapped_file_is_released_after_the_call(model):
    with model.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as mapped:
        result = transformed(mapped)
    assert result == transformed(model.read_bytes())


def test_the_other_arguments_may_be_str_or_bytes(model):
    data = model.read_bytes()
    assert TransformGraphWithStringInputs(data, b"x", b"y", RECIPE.encode()) == transformed(data)


@pytest.mark.parametrize("data", [b"\xff\xff\xff", b"\x0a\x7f\x0a\x01x"], ids=["garbage", "truncated"])
def test_bytes_that_are_no_graph_are_a_bad_argument(data):
    with pytest.raises(ValueError, match=r"(?i)graph"):
        transformed(data)


def test_graph_defs_go_in_and_come_out(model):
    graph_def = graphs.read(model)
    result = TransformGraph(graph_def, ["x"], ["y"], RECIPE.split())
    assert isinstance(result, v1.GraphDef)
    assert result == v1.GraphDef.FromString(transformed(model.read_bytes()))
    assert graph_def == graphs.read(model)


@pytest.mark.parametrize(
    ("outputs", "transforms", "native", "wrapped", "named"),
    [
        ("y", "fold_everything", ValueError, tf.errors.InvalidArgumentError, "fold_everything"),
        ("y", "round_weights(num_steps=0)", ValueError, tf.errors.InvalidArgumentError, "num_steps"),
        ("logits", "fold_constants", RuntimeError, tf.errors.NotFoundError, "logits"),
        (
            "y",
            "freeze_requantization_ranges(min_max_log_file=absent.log)",
            RuntimeError,
            tf.errors.NotFoundError,
            "absent.log",
        ),
    ],
)
def test_errors_have_the_classes_of_the_original(model, outputs, transforms, native, wrapped, named):
    with pytest.raises(native, match=named):
        TransformGraphWithStringInputs(model.read_bytes(), "x", outputs, transforms)
    with pytest.raises(wrapped, match=named):
        TransformGraph(graphs.read(model), ["x"], [outputs], [transforms])
