import pytest
import tensorflow as tf

from support import graphs
from support.commands import command, failure

EXPECTED = """
node { name: "x" op: "Placeholder" }
node { name: "p" op: "NoOp" }
node { name: "q" op: "NoOp" device: "/cpu:0" input: "^x" }
node { name: "c" op: "Const" attr { key: "dtype" value { type: DT_INT32 } } attr { key: "value" value { tensor {
  dtype: DT_INT32 tensor_shape { dim { size: 2 } } int_val: 7 } } } }
node { name: "y" op: "AddV2" input: ["x", "c", "^p", "^x"] attr { key: "T" value { type: DT_FLOAT } } }
"""
TYPE = 'attr { key: "T" value { type: DT_FLOAT } }'


def compare(folder, actual, expected=EXPECTED):
    """Compares a text graph with a binary one."""
    (folder / "a.pbtxt").write_text(actual)
    (folder / "b.pb").write_bytes(graphs.parse(expected).SerializeToString())
    done = command("compare_graphs", folder / "a.pbtxt", folder / "b.pb")
    assert not done.stderr
    return done.returncode, done.stdout.strip()


def test_what_does_not_matter(tmp_path):
    actual = graphs.parse(EXPECTED)
    y, tensor = graphs.node(actual, "y"), graphs.node(actual, "c").attr["value"].tensor
    y.input[:] = ["x:0", "c", "^x", "^p"]
    y.attr["_note"].s = b"mine"
    tensor.CopyFrom(tf.make_tensor_proto([7, 7]))
    actual.versions.producer = 27
    actual.node.reverse()
    assert compare(tmp_path, str(actual)) == (0, "Graphs are equal.")


@pytest.mark.parametrize(
    ("old", "new", "difference"),
    [
        ('name: "q"', 'name: "r"', """Did not find expected node '{{node q}} = NoOp[_device="/cpu:0"](^x)'"""),
        ('"AddV2"', '"Sub" device: "d"', "Node named 'y' has op 'Sub' that is not expected 'AddV2'"),
        ('"/cpu:0"', '"/gpu:0"', "Node named 'q' has device '/gpu:0' that is not expected '/cpu:0'"),
        (', "^p", "^x"', "", "Node named 'y' has inputs 'x, c' that don't match expected 'x, c, ^p, ^x'"),
        ('"x", "c"', '"c", "x"', "Node named 'y' has input 0 'c' that doesn't match expected 'x'"),
        ('"^p"', '"^c"', "Node named 'y' missing expected control input '^p'"),
        (TYPE, "", "Node named 'y' missing expected attr 'T' with value: DT_FLOAT"),
        (
            "DT_FLOAT",
            "DT_HALF",
            "Node named 'y' has attr 'T' with value: DT_HALF that does not match expected: DT_FLOAT",
        ),
        (TYPE, TYPE + ' attr { key: "k" value { i: 3 } }', "Node named 'y' has unexpected attr 'k' with value: 3"),
        (
            'node { name: "p"',
            f'node {{ name: "z" op: "AddV2" input: ["x", "c"] {TYPE} }} node {{ name: "p"',
            "Found unexpected node '{{node z}} = AddV2[T=DT_FLOAT](x, c)'",
        ),
    ],
    ids=["missing", "op", "device", "count", "input", "control", "no_attr", "attr", "extra_attr", "extra"],
)
def test_the_first_difference_is_printed(tmp_path, old, new, difference):
    assert compare(tmp_path, EXPECTED.replace(old, new)) == (1, difference)


def test_the_last_of_many_weights_matters(net):
    values = net.random(100_000)
    tf.constant(values, name="weights")
    path = net.save()
    other = net.folder / "other.pb"
    other.write_bytes(path.read_bytes().replace(values[-2:].tobytes(), bytes(8)))
    assert command("compare_graphs", path, path).returncode == 0
    done = command("compare_graphs", other, path)
    assert done.returncode == 1
    assert done.stdout.startswith("Node named 'weights' has attr 'value'")


def test_function_libraries_are_compared(tmp_path):
    def with_functions(**bodies):
        functions = (
            f'function {{ signature {{ name: "{name}" }} node_def {{ name: "n" op: "{op}" }} }}'
            for name, op in bodies.items()
        )
        return f"{EXPECTED} library {{ {' '.join(functions)} }}"

    expected = with_functions(first="Exp", second="Exp")
    assert compare(tmp_path, with_functions(second="Exp", first="Exp"), expected)[0] == 0
    for actual, named in [
        (with_functions(first="Exp", second="Tanh"), "second"),
        (with_functions(second="Exp"), "first"),
        (with_functions(first="Exp", second="Exp", third="Exp"), "third"),
    ]:
        status, difference = compare(tmp_path, actual, expected)
        assert status == 1
        assert named in difference


@pytest.mark.parametrize("count", [0, 1, 3])
def test_it_takes_exactly_two_paths(net, count):
    net.input(3)
    assert "compare_graphs" in failure(command("compare_graphs", *[net.save()] * count))
