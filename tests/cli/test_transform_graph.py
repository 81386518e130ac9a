import os
import resource

import pytest
import tensorflow as tf

from support import graphs
from support.commands import command, failure
from support.sites import SITES

RECIPE = """strip_unused_nodes remove_nodes(op=Identity, op=CheckNumerics)
    fold_constants(ignore_errors=true) fold_batch_norms fold_old_batch_norms"""


@pytest.fixture
def flags(net):
    """The deployment recipe on a model with one batch norm that folds and one mask that does not."""
    hidden = net.batch_norm(net.conv(net.image(), net.frozen(net.weights(3, 3, 2, 64))))
    tf.multiply(net.conv(tf.nn.relu(hidden)), net.scale(8, 8, 1), name="masked")
    ends = {"inputs": "x", "outputs": "masked"}
    return {"in_graph": net.save(), "out_graph": net.folder / "out.pb", "transforms": RECIPE} | ends


def run(*arguments, **flags):
    done = command("transform_graph", *arguments, **flags)
    assert done.returncode == 0, done.stderr
    assert not done.stdout
    return done.stderr


def test_the_command_writes_what_the_library_returns_and_ends_with_a_table(net, flags):
    log = run(**flags)
    expected = net.transform(RECIPE, "masked")
    assert graphs.read(flags["out_graph"]) == expected.graph
    assert expected.lacks("FusedBatchNorm")
    steps = [line.removeprefix("Applying ") for line in log.splitlines() if line.startswith("Applying ")]
    assert steps == [step.name for step in expected.report.steps]
    rows = {words[0].lower(): words[1:3] for words in map(str.split, log.splitlines()) if words}
    assert rows["nodes"] == [str(expected.report.before.nodes), str(expected.report.after.nodes)]
    assert rows["fusedbatchnorm"] == ["1", "0"]
    assert "masked" not in log


def test_quiet_prints_nothing_not_even_start_up_noise(flags):
    assert run("--quiet", **flags | {"transforms": f"add_default_attributes {RECIPE}"}) == ""


def test_explain_adds_each_declined_rewrite(net, flags):
    (declined,) = net.apply("fold_batch_norms", "masked").report.declined
    assert any("masked" in line and declined.reason in line for line in run("--explain", **flags).splitlines())


def test_the_run_says_which_outputs_it_took(flags):
    assert "masked" in run(in_graph=flags["in_graph"], out_graph=flags["out_graph"], transforms="strip_unused_nodes")


def test_an_ignored_failure_is_logged(flags):
    failing = "rename_node(old_node_name=ghost, new_node_name=other, ignore_errors=true)"
    assert "ghost" in run(**flags | {"transforms": failing})


def test_a_value_may_follow_its_flag_and_every_run_gives_the_same_bytes(flags):
    run(**flags)
    first = flags["out_graph"].read_bytes()
    flags["out_graph"].unlink()
    run(*(word for name, value in flags.items() for word in (f"--{name}", value)))
    assert flags["out_graph"].read_bytes() == first


@pytest.mark.parametrize(("spelling", "text"), [("", True), ("=true", True), ("=false", False)])
def test_text_graphs_go_out_and_come_in(flags, spelling, text):
    flags["transforms"] = "remove_device"
    before, out_graph = graphs.read(flags["in_graph"]), flags["out_graph"]
    run(f"--output_as_text{spelling}", **flags)
    assert (graphs.parse(out_graph.read_text()) if text else graphs.read(out_graph)) == before
    run(**flags | {"in_graph": out_graph})
    assert graphs.read(out_graph) == before


def test_a_leading_tilde_is_the_home_folder(net, flags):
    run(environment={"HOME": str(net.folder)}, **flags | {"in_graph": "~/model.pb", "out_graph": "~/out.pb"})
    assert graphs.read(flags["out_graph"]).node


def test_the_output_may_replace_the_input(net, flags):
    run(**flags | {"out_graph": flags["in_graph"]})
    assert graphs.read(flags["in_graph"]) == net.apply(RECIPE, "masked").graph


def test_help_lists_the_flags_and_transforms():
    done = command("transform_graph", "--help")
    assert (done.returncode, done.stderr) == (0, "")
    words = ["--in_graph", "--out_graph", "--transforms", "--load_library", *(site.name for site in SITES)]
    assert [word for word in words if word not in done.stdout] == []


def test_help_describes_one_transform():
    done = command("transform_graph", help="round_weights")
    assert done.returncode == 0
    assert "num_steps" in done.stdout
    assert "256" in done.stdout
    assert "minimum_size" not in done.stdout
    assert "round_weights" in failure(command("transform_graph", help="round_weight"))


@pytest.mark.parametrize(
    ("arguments", "changes", "named"),
    [
        ([], {"in_graph": None}, "in_graph"),
        ([], {"out_graph": None}, "out_graph"),
        ([], {"transforms": " "}, "transforms"),
        (["--inputz=x"], {}, "inputz"),
        (["--output_as_text=maybe"], {}, "output_as_text"),
        (["stray"], {}, "stray"),
        ([], {"transforms": "fold_constants(x"}, "fold_constants"),
        ([], {"transforms": "fold_everything"}, "fold_everything"),
        ([], {"outputs": "maskt"}, "masked"),
        ([], {"transforms": "remove_device rename_node(old_node_name=ghost, new_node_name=other)"}, "ghost"),
    ],
)
def test_a_failure_names_its_cause_and_leaves_the_output_untouched(flags, arguments, changes, named):
    flags["out_graph"].write_text("precious")
    given = {name: value for name, value in (flags | changes).items() if value is not None}
    assert named in failure(command("transform_graph", *arguments, **given))
    assert flags["out_graph"].read_text() == "precious"


def test_a_flag_without_its_value_is_refused():
    assert "in_graph" in failure(command("transform_graph", "--in_graph"))


def test_a_full_disk_leaves_the_output_untouched_and_nothing_behind(net, flags):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))

    flags["out_graph"].write_text("precious")
    assert "out.pb" in failure(command("transform_graph", options={"preexec_fn": limit_file_size}, **flags))
    assert flags["out_graph"].read_text() == "precious"
    assert sorted(os.listdir(net.folder)) == ["model.pb", "out.pb"]


def test_an_output_that_cannot_be_created_is_refused(flags):
    assert "model.pb" in failure(command("transform_graph", **flags | {"out_graph": flags["in_graph"] / "out.pb"}))
