import subprocess
from pathlib import Path

import pytest
import tensorflow as tf

from support import graphs
from support.commands import command, failure, python

GRAPH = """
node {
  name: "w" op: "Const"
  attr { key: "dtype" value { type: DT_FLOAT } }
  attr { key: "value" value { tensor { dtype: DT_FLOAT tensor_shape {} float_val: 2 } } }
}
node { name: "amplified" op: "Amplify" input: "w" }
node { name: "y" op: "Identity" input: "amplified" attr { key: "T" value { type: DT_FLOAT } } }
"""


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    path = tmp_path_factory.mktemp("library") / "custom_op.so"
    flags = [*tf.sysconfig.get_compile_flags(), *tf.sysconfig.get_link_flags()]
    source = Path(__file__).with_name("custom_op.cc")
    subprocess.run(["g++", "-shared", "-fPIC", "-w", "-DNDEBUG", source, "-o", path, *flags], check=True)
    return path


@pytest.fixture
def files(tmp_path):
    (tmp_path / "in.pbtxt").write_text(GRAPH)
    return {"in_graph": tmp_path / "in.pbtxt", "out_graph": tmp_path / "out.pb"}


def transformed(files, *arguments, transforms):
    done = command("transform_graph", *arguments, transforms=transforms, **files)
    assert done.returncode == 0, done.stderr
    return graphs.read(files["out_graph"])


def folded_value(graph):
    return tf.make_ndarray(graphs.node(graph, graphs.node(graph, "y").input[0]).attr["value"].tensor)


def test_without_its_library_a_custom_op_is_left_alone(files):
    graph = transformed(files, transforms="add_default_attributes fold_constants")
    assert graphs.node(graph, "amplified") == graphs.node(graphs.parse(GRAPH), "amplified")


def test_with_its_library_a_custom_op_has_defaults(files, library):
    graph = transformed(files, "--load_library", library, transforms="add_default_attributes")
    assert graphs.node(graph, "amplified").attr["gain"].f == 3.0


def test_with_its_library_a_custom_op_folds(files, library):
    flag = f"--load_library={library}"
    assert folded_value(transformed(files, flag, flag, transforms="fold_constants")) == 6.0


def test_python_loads_libraries_too(files, library):
    call = "transform_file(*sys.argv[1:3], transforms='fold_constants', load_library=sys.argv[3:])"
    python(f"import sys; from graph_transforms import transform_file; {call}", *files.values(), library)
    assert folded_value(graphs.read(files["out_graph"])) == 6.0


def test_every_library_must_load(files, library):
    flags = "--load_library=absent.so", f"--load_library={library}"
    assert "absent.so" in failure(command("transform_graph", *flags, transforms="remove_device", **files))
    assert not files["out_graph"].exists()
