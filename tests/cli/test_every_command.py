"""What the three programs have in common: loading files, and loading no more of TensorFlow than they need."""

import pytest
import tensorflow as tf

from support.commands import command, failure

KERNEL_FREE = """strip_unused_nodes remove_nodes(op=Identity) remove_control_dependencies sort_by_execution_order
    rename_op(old_op_name=AddV2, new_op_name=Add) rename_node(old_node_name=w, new_node_name=kernel) backport_concatv2
    remove_attribute(attribute_name=_class) rename_attribute(old_attribute_name=_a, new_attribute_name=_b)
    set_device(device=cpu) remove_device round_weights quantize_weights obfuscate_names"""


def run(name, path, transforms="remove_device", **options):
    arguments = {
        "transform_graph": [
            f"--in_graph={path}",
            f"--out_graph={path}.out",
            f"--transforms={transforms}",
            "--verify=false",
        ],
        "summarize_graph": [f"--in_graph={path}"],
        "compare_graphs": [path, path],
    }
    return command(name, *arguments[name], **options)


@pytest.mark.parametrize("name", ["transform_graph", "summarize_graph", "compare_graphs"])
@pytest.mark.parametrize(
    "content",
    [
        pytest.param(None, id="missing"),
        pytest.param(lambda data: b"", id="empty"),
        pytest.param(lambda data: data[: len(data) // 2], id="truncated"),
        pytest.param(lambda data: b"\x89PNG\r\n\x1a\n" + bytes(range(256)), id="picture"),
        pytest.param(lambda data: b'node { name: "x" op: ', id="broken_text"),
    ],
)
def test_a_bad_file_is_refused_by_name(net, name, content):
    net.dense(net.input(1, 64), 512)
    path = net.folder / "bad_model.pb"
    if content:
        path.write_bytes(content(net.save().read_bytes()))
    assert "bad_model.pb" in failure(run(name, path))
    assert not list(net.folder.glob("*.out*"))


@pytest.mark.parametrize("name", ["summarize_graph", "compare_graphs"])
def test_help_and_unknown_flags(name):
    done = command(name, "--help")
    assert (done.returncode, done.stderr) == (0, "")
    assert name in done.stdout
    assert "colour" in failure(command(name, "--colour=red"))


@pytest.mark.parametrize(
    ("name", "transforms", "needs_kernels"),
    [
        pytest.param("summarize_graph", "", False, id="summarize_graph"),
        pytest.param("compare_graphs", "", False, id="compare_graphs"),
        pytest.param("transform_graph", KERNEL_FREE, False, id="kernel_free"),
        pytest.param("transform_graph", "fold_constants", True, id="fold_constants"),
    ],
)
def test_kernels_load_only_when_needed(net, name, transforms, needs_kernels):
    hidden = tf.identity(net.dense(net.input(1, 64), 64))
    tf.concat([hidden, hidden + tf.exp(net.weights(64))], 1)
    trace = {"LD_DEBUG": "files", "LD_DEBUG_OUTPUT": str(net.folder / "loader")}
    done = run(name, net.save(), transforms, environment=trace)
    assert done.returncode == 0, done.stderr
    loaded = "".join(path.read_text() for path in net.folder.glob("loader.*"))
    assert "libtensorflow_framework" in loaded
    assert ("libtensorflow_cc" in loaded) == needs_kernels
    assert "_pywrap_tensorflow_internal" not in loaded
