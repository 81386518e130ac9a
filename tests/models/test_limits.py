"""Small files that ask for too much get a quick answer, under a cap on memory and processor time."""

import resource

import pytest
import tensorflow as tf

from models import saving
from support import graphs
from support.commands import command, failure
from support.graphs import v1

HUGE = [250_000, 100_000]  # 100 GB of floats.
EVERY_KIND = "fold_constants fold_batch_norms merge_duplicate_nodes optimize_for_inference strip_pruning_vars"


def cap():
    resource.setrlimit(resource.RLIMIT_DATA, (3 << 30, 3 << 30))
    resource.setrlimit(resource.RLIMIT_CPU, (30, 30))


def capped(name, *arguments, **flags):
    return command(name, *arguments, options={"preexec_fn": cap}, **flags)


def transform(path, *arguments, **flags):
    return capped("transform_graph", *arguments, in_graph=path, out_graph=path.parent / "out.pb", **flags)


def assert_stays_small(path, transforms):
    """The huge value stays unexpanded, and verification does not pretend to have run it."""
    assert "not verified" in failure(transform(path, "--verify", transforms=transforms))
    done = transform(path, transforms=transforms)
    assert done.returncode == 0, done.stderr
    assert (path.parent / "out.pb").stat().st_size < 10_000


@pytest.mark.parametrize("transforms", [EVERY_KIND, "round_weights quantize_weights quantize_nodes"])
def test_a_tiny_file_that_declares_a_huge_constant(net, transforms):
    weights = tf.constant(0.5, shape=HUGE)
    tf.add(net.input(1, HUGE[0]) @ weights * 2.0, tf.reduce_sum(weights * weights), name="y")
    assert_stays_small(path := net.save(), transforms)
    assert "(25.00B) const parameters" in capped("summarize_graph", in_graph=path).stdout
    assert capped("compare_graphs", path, path).returncode == 0


@pytest.mark.parametrize(
    "grow",
    [
        lambda: tf.fill(HUGE, 0.5),
        lambda: tf.tile([[0.5]], HUGE),
        lambda: tf.range(25e9),
        lambda: tf.fill([HUGE[0], 1], 0.5) + tf.fill([1, HUGE[1]], 0.5),
        lambda: tf.fill(tf.unique(HUGE).y, 0.5),
        lambda: tf.strings.to_number(tf.tile([tf.strings.reduce_join(tf.fill([100_000], "1"))], [100_000])),
    ],
    ids=["fill", "tile", "range", "broadcast", "shape_known_late", "strings"],
)
def test_an_expression_that_would_fold_into_a_huge_constant(net, grow):
    tf.add(net.input(1), tf.reduce_sum(grow()), name="y")
    done = transform(net.save(), transforms=EVERY_KIND)
    assert done.returncode == 0, done.stderr
    assert (net.folder / "out.pb").stat().st_size < 3_000_000


def test_verifying_a_model_that_needs_more_memory_than_there_is(net):
    tf.add(net.input(1), tf.reduce_sum(tf.fill(HUGE, 0.5)), name="y")
    assert_stays_small(net.save(), "remove_device")


def test_an_input_too_large_to_make_up(net):
    tf.negative(v1.placeholder(tf.float32, HUGE))
    assert_stays_small(net.save(), "remove_device")


def test_a_constant_loop_is_not_run(net):
    tf.add(net.input(), v1.while_loop(lambda i: i > -1, lambda i: [i * 0.5], [1.0], return_same_structure=True)[0])
    assert transform(net.save(), "--verify=false", transforms=EVERY_KIND).returncode == 0


def field(number, payload):
    size, length = len(payload), b""
    while size > 0x7F:
        size, length = size >> 7, length + bytes([size & 0x7F | 0x80])
    return bytes([number << 3 | 2]) + length + bytes([size]) + payload


@pytest.mark.parametrize("text", [False, True])
def test_deeply_nested_attributes(tmp_path, text):
    depth, entry = 5000, field(1, b"f")
    for _ in range(depth):
        entry = field(1, b"f") + field(2, field(10, field(2, entry)))
    binary = field(1, field(1, b"nested") + field(2, b"NoOp") + field(5, entry))
    spelt = 'node { name: "nested" op: "NoOp" ' + 'attr { key: "f" value { func { ' * depth + "}}}" * depth + "}"
    (tmp_path / "deep.pb").write_bytes(spelt.encode() if text else binary)
    assert "deep.pb" in failure(transform(tmp_path / "deep.pb"))


def calls(tmp_path, callees):
    """A graph that calls f0, where function i calls each of callees[i]."""

    def call(name, callee, argument):
        floats = "value { list { type: DT_FLOAT } }"
        return f"""{{ name: "{name}" op: "PartitionedCall" input: "{argument}" attr {{ key: "Tin" {floats} }}
            attr {{ key: "Tout" {floats} }} attr {{ key: "f" value {{ func {{ name: "f{callee}" }} }} }} }}"""

    def function(number, called):
        values = ["a", *(f"c{i}:output:0" for i in range(len(called)))]
        body = "".join("node_def" + call(f"c{i}", callee, values[i]) for i, callee in enumerate(called))
        return f"""function {{ signature {{ name: "f{number}" input_arg {{ name: "a" type: DT_FLOAT }}
            output_arg {{ name: "b" type: DT_FLOAT }} }} {body} ret {{ key: "b" value: "{values[-1]}" }} }}"""

    library = "".join(function(*each) for each in enumerate(callees))
    x = 'node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } } }'
    (tmp_path / "calls.pb").write_bytes(
        graphs.parse(f"{x} node {call('y', 0, 'x')} library {{ {library} }}").SerializeToString()
    )
    return tmp_path / "calls.pb"


@pytest.mark.parametrize(
    "callees",
    [[[0]], [[1], [0]], [*([i + 1] * 2 for i in range(60)), []], [*([i + 1] for i in range(3000)), []]],
    ids=["itself", "each_other", "doubling", "deep"],
)
def test_calls_that_never_end_are_neither_inlined_nor_run(tmp_path, callees):
    done = transform(calls(tmp_path, callees), "--explain", transforms=f"inline_partitionedcall {EVERY_KIND}")
    assert done.returncode == 0, done.stderr
    assert all(words in done.stderr for words in ("declined 'y'", "not verified"))
    assert graphs.node(graphs.read(tmp_path / "out.pb"), "y").op == "PartitionedCall"


def test_a_small_checkpoint_whose_graph_declares_a_huge_variable(net):
    saved = saving.checkpoint(net, net.input(1) * saving.variable(1))
    with saving.editing(saved.path / "model.ckpt-7.meta") as meta:
        graphs.node(meta.graph_def, "w").attr["shape"].shape.dim[0].size = 25 * 10**9
    assert "'w'" in failure(transform(saved.path, outputs="y"))
