"""--report, for one run."""

import json
import subprocess
from pathlib import Path

import pytest

from graph_transforms import Report, transform_file
from support.commands import command, failure

ROOT = Path(__file__).parents[2]
MODEL = ROOT / "examples/digits.pb"


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_the_json_file_holds_the_report_that_is_returned():
    report = transform_file(MODEL, "out.pb", verify=True, report="new/run.json")
    assert Report.from_json(Path("new/run.json").read_text()) == report
    assert (report.in_graph, report.out_graph, report.output_format) == (str(MODEL), "out.pb", "GraphDef")


def test_the_largest_weights_are_those_of_the_result(net):
    y = net.input(1, 40) @ net.weights(40, 30) @ net.weights(30, 100)
    for width in range(1, 13):
        y = y[:, :1] @ net.weights(1, width)
    weights = transform_file(net.save(), "out.pb", transforms="sort_by_execution_order").largest_weights
    assert [(w.dtype, w.shape) for w in weights[:3]] == [("float", [30, 100]), ("float", [40, 30]), ("float", [1, 12])]
    assert (len(weights), weights[0].bytes) == (10, pytest.approx(4 * 30 * 100, abs=32))


def test_the_program_without_python_writes_json_and_says_what_writes_html():
    def run(report):
        words = ROOT / "bazel-bin/transform_graph", f"--in_graph={MODEL}", "--out_graph=out.pb", f"--report={report}"
        return subprocess.run(words, env={}, capture_output=True, text=True, check=False)

    assert "that pip installs" in failure(run("run.html"))
    assert not Path("out.pb").exists()
    assert run("run.json").returncode == 0
    assert json.loads(Path("run.json").read_text())["after"]["bytes"] == Path("out.pb").stat().st_size


def test_a_model_may_come_through_a_pipe():
    options = {"input": MODEL.read_bytes(), "text": False}
    command("transform_graph", in_graph="/dev/stdin", out_graph="out.pb", report="run.json", options=options)
    assert json.loads(Path("run.json").read_text())["before"]["bytes"] == MODEL.stat().st_size


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"report": "run.txt"}, "must name a .json or .html file"),
        ({"report": "folder.json"}, "names the folder"),
        ({"report": "./model.json"}, "which the run uses"),
        ({"report": "link.html"}, "which the run uses"),
        ({"report": "out.json", "out_graph": "out.json"}, "which the run uses"),
        ({"report": "out/run.json", "output_format": "saved_model"}, "which the run uses"),
    ],
)
def test_a_bad_place_for_the_report_is_refused_before_any_work(flags, message):
    Path("model.json").write_bytes(MODEL.read_bytes())
    Path("link.html").symlink_to("model.json")
    Path("folder.json").mkdir()
    assert message in failure(command("transform_graph", **{"in_graph": "model.json", "out_graph": "out"} | flags))
    assert sorted(path.name for path in Path().iterdir()) == ["folder.json", "link.html", "model.json"]
    assert Path("model.json").read_bytes() == MODEL.read_bytes()
