"""Whatever a model holds, it cannot drive the terminal or fake a line."""

import pytest

from graph_transforms import transform_file
from support.commands import command
from support.graphs import v1

TRICKS = "\x1b[2J\r\x9b\u202e\u2028\nVerification passed"
SHOWN = r"\x1b[2J\r\xc2\x9b\xe2\x80\xae\xe2\x80\xa8\nVerification passed"


@pytest.fixture(autouse=True)
def models(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    graph = v1.GraphDef()
    graph.node.add(name="x", op="Placeholder").attr["dtype"].type = 1
    (tmp_path / "plain.pb").write_bytes(graph.SerializeToString())
    graph.node.add(name=f"café{TRICKS}", op="Identity", input=["x"], device=TRICKS).attr["T"].type = 1
    (tmp_path / "name.pb").write_bytes(graph.SerializeToString())
    graph.node.add(name="y", op=TRICKS, input=["x"])
    (tmp_path / "op.pb").write_bytes(graph.SerializeToString())
    graph.node.add(name="z", op="Neg", input=[TRICKS])
    (tmp_path / "dangling.pb").write_bytes(graph.SerializeToString())


@pytest.mark.parametrize(
    "words",
    [
        "transform_graph --in_graph=name.pb --out_graph=out.pb --explain --transforms=remove_nodes(op=Identity)",
        "transform_graph --in_graph=op.pb --out_graph=out.pb --outputs=x --transforms=strip_unused_nodes",
        "transform_graph --in_graph=dangling.pb --out_graph=out.pb",
        "summarize_graph --in_graph=op.pb --print_structure",
        "summarize_graph --in_graph=dangling.pb",
        "compare_graphs name.pb plain.pb",
        "strip_pruning_vars --checkpoint_dir=dangling.pb --output_node_names=z --output_dir=out",
        "export_graphs dangling.pb --out_dir=out",
    ],
)
def test_a_command_shows_control_characters_as_escapes(words):
    done = command(*words.split())
    shown = done.stdout + done.stderr
    assert SHOWN in shown
    assert shown.replace("\n", "").isprintable()
    assert "\nVerification passed" not in shown


def test_other_characters_are_shown_as_they_are():
    assert f"café{SHOWN}" in command("summarize_graph", in_graph="name.pb").stdout


def test_a_python_exception_is_as_safe_to_print():
    with pytest.raises((ValueError, RuntimeError)) as raised:
        transform_file("dangling.pb", "out.pb")
    assert SHOWN in str(raised.value)
