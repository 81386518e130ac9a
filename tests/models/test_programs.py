"""All three programs read SavedModels and checkpoints."""

import json
import shutil

import pytest
import tensorflow as tf

from models import saving
from models.saving import checkpoint, v1_saved_model, variable
from support import graphs
from support.commands import command, failure


@pytest.fixture(params=[checkpoint, v1_saved_model])
def saved(net, request):
    return request.param(net, tf.matmul(net.input(None, 4), variable(4, 3)))


def test_transform_graph_needs_only_the_two_paths(saved, tmp_path):
    done = command("transform_graph", "--verify", in_graph=saved.path, out_graph=tmp_path / "out.pb")
    assert done.returncode == 0, done.stderr
    assert all(words in done.stderr for words in ("optimize_for_inference", "Verification passed"))
    graphs.assert_close([saved.expected], graphs.evaluate(graphs.read(tmp_path / "out.pb"), ["y"], saved.feeds))


def test_summarize_graph_gives_the_ends_and_counts_the_weights(saved):
    done = command("summarize_graph", in_graph=saved.path, format="json")
    assert done.returncode == 0, done.stderr
    summary = json.loads(done.stdout)
    assert [[end["name"] for end in summary[ends]] for ends in ("inputs", "outputs")] == [["x"], ["y"]]
    assert (summary["variable_parameters"] or summary["const_parameters"]) == 12


def test_compare_graphs_sees_the_values_of_variables(net, saved):
    first = saved.path.rename(net.folder / "first")
    assert command("compare_graphs", first, first).returncode == 0
    with saving.trained(net) as session:
        again = net.folder / "again"
        shutil.copytree(first, again)
        prefix = next(again.rglob("*.index")).with_suffix("")
        graphs.v1.train.Saver().save(session, str(prefix), write_meta_graph=False, write_state=False)
    done = command("compare_graphs", first, again)
    assert done.returncode == 1, done.stderr
    assert {"w", "w/restored"} & set(done.stdout.replace("'", " ").split())


@pytest.mark.parametrize("flag", ["signature", "tags"])
def test_each_program_takes_the_signature_and_tags(net, flag):
    path = v1_saved_model(net, net.input(4) * variable(4)).path
    right = {"signature": "serving_default", "tags": "serve"}[flag]
    for name, *arguments in [
        ("transform_graph", f"--in_graph={path}", f"--out_graph={path}.pb", "--transforms=remove_device"),
        ("summarize_graph", f"--in_graph={path}"),
        ("compare_graphs", path, path),
    ]:
        assert command(name, *arguments, **{flag: right}).returncode == 0
        assert right in failure(command(name, *arguments, **{flag: "other"}))
