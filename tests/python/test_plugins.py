"""Python transforms and rules reach the commands and the batch export from a file or an entry point."""

import json
import os
import subprocess
from pathlib import Path

import pytest
import tensorflow as tf

from graph_transforms import load, transform_file
from support import graphs
from support.commands import command, failure, python

ROOT = Path(__file__).parents[2]
PLUGIN = '''
import graph_transforms

@graph_transforms.rule(op="Relu")
def spell_out(node, rw):
    """Writes Relu as a sum."""
    (x,) = node.inputs
    rw.replace(node, rw.add("Mul", rw.add("AddV2", x, rw.add("Abs", x)), 0.5))
'''


@pytest.fixture
def model(net):
    tf.nn.relu(net.input(4), name="y")
    return net.save()


@pytest.fixture
def plugin(tmp_path):
    (tmp_path / "my_rules.py").write_text(PLUGIN)
    return tmp_path / "my_rules.py"


def has_relu(path):
    return any(node.op == "Relu" for node in graphs.read(path).node)


def with_path(folder):
    return {"PYTHONPATH": os.pathsep.join(filter(None, [str(folder), os.environ.get("PYTHONPATH")]))}


def test_the_command_applies_and_describes_a_plugin(model, plugin, tmp_path):
    plugin.write_text(PLUGIN + "print('loaded')")
    done = command("transform_graph", in_graph=model, out_graph=tmp_path / "out.pb", plugin=plugin)
    assert (done.returncode, done.stdout) == (0, "loaded\n")
    assert not has_relu(tmp_path / "out.pb")
    described = command("transform_graph", help="all", plugin=plugin).stdout
    assert "## spell_out\n\nWrites Relu as a sum." in described
    assert "| `spell_out` | Writes Relu as a sum. |" in described


def test_a_plugin_reaches_only_the_runs_that_name_it(model, plugin, tmp_path):
    out = tmp_path / "out.pb"
    for plugins in [plugin], [], [plugin]:
        transform_file(model, out, plugin=plugins, verify=False)
        assert has_relu(out) == (not plugins)
    assert load(model, plugin=plugin).transform("spell_out").steps[0].rules == {"spell_out": 1}
    plugin.write_text(PLUGIN.replace("spell_out", "renamed"))
    assert transform_file(model, out, plugin=plugin, verify=False).steps[0].rules["renamed"] == 1


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (None, "cannot read the plugin"),
        ("x = 1", "has no function with @graph_transforms"),
        ("\ndef (", "SyntaxError: invalid syntax (my_rules.py, line 2)"),
        ("\n\nimport not_installed", "No module named 'not_installed' (PLUGIN, line 3)"),
        ("raise SystemExit(0)", "SystemExit"),
        (PLUGIN.replace('"Abs"', '"Nope"'), "rule spell_out, at node 'y': ValueError: there is no op 'Nope'"),
    ],
    ids=["missing", "empty", "syntax", "import", "exit", "rule"],
)
def test_a_faulty_plugin_is_one_clear_error(model, tmp_path, source, message):
    plugin = tmp_path / "my_rules.py"
    if source:
        plugin.write_text(source)
    done = command("transform_graph", in_graph=model, out_graph=tmp_path / "out.pb", plugin=plugin)
    assert message.replace("PLUGIN", str(plugin)) in failure(done)


def test_a_batch_follows_the_plugin_and_the_modules_that_it_uses(model, tmp_path):
    helper = tmp_path / "helper.py"
    helper.write_text(PLUGIN)
    (tmp_path / "rules.py").write_text("import helper")
    entry = '[[models]]\npath = "model.pb"\nname = "{}"\n{}\n'
    plugins = {"a": 'plugin = "rules.py"', "b": "", "c": 'plugin = "rules.py"'}
    (tmp_path / "models.toml").write_text("".join(entry.format(*each) for each in plugins.items()))

    def statuses():
        flags = {"manifest": tmp_path / "models.toml", "out_dir": tmp_path / "out", "jobs": 1, "verify": "false"}
        done = command("export_graphs", environment=with_path(tmp_path), **flags)
        assert done.returncode == 0, done.stderr
        return [each["status"] for each in json.loads((tmp_path / "out/report.json").read_text())["models"]]

    assert statuses() == ["ok"] * 3
    assert [has_relu(tmp_path / f"out/{name}.pb") for name in plugins] == [False, True, False]
    assert statuses() == ["skipped"] * 3
    helper.write_text(PLUGIN + "# changed")
    assert statuses() == ["ok", "skipped", "ok"]


def test_an_installed_plugin_needs_no_flag(model, plugin, tmp_path):
    (info := tmp_path / "my_rules-1.0.dist-info").mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: my-rules\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text("[graph_transforms.plugins]\nmine = my_rules\n")

    def export():
        done = command(
            "export_graphs", model, environment=with_path(tmp_path), out_dir=tmp_path / "out", verify="false"
        )
        return done.returncode, json.loads((tmp_path / "out/report.json").read_text())["models"][0]["status"]

    assert "  spell_out\n" in command("transform_graph", "--help", environment=with_path(tmp_path)).stdout
    assert [export(), export()] == [(0, "ok"), (0, "skipped")]
    assert not has_relu(tmp_path / "out/model.pb")
    plugin.write_text(PLUGIN + "# changed")
    assert export() == (0, "ok")
    plugin.unlink()
    assert "cannot load the plugin 'mine = my_rules'" in failure(
        command("transform_graph", "--help", environment=with_path(tmp_path))
    )


def test_looking_for_plugins_imports_nothing_slow():
    code = "import sys; before = set(sys.modules); import graph_transforms._plugins as p; p.for_run([])"
    imported = python(f"{code}; print(*set(sys.modules) - before)").stdout.split()
    assert not {"importlib.metadata", "typing", "numpy", "inspect", "re"} & set(imported)


def test_the_native_program_says_which_command_to_use(model, plugin):
    program = [ROOT / "bazel-bin/transform_graph", f"--in_graph={model}", f"--out_graph={model}", f"--plugin={plugin}"]
    done = subprocess.run(program, capture_output=True, text=True, check=False)
    assert "use the transform_graph that pip installs" in failure(done)
