"""The command's flags, its output on a terminal and in a log, and the two reports."""

import contextlib
import json
import os
import pty
import re
from html.parser import HTMLParser
from pathlib import Path

import pytest

from support.commands import command

MARKUP = "[bold]<b onclick='x'>&amp;"
ROOT = Path(__file__).parents[2]


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.text, self.tags, self.attributes = "", set(), set()
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.attributes.update(name for name, _ in attrs)

    def handle_data(self, data):
        self.text += f"{data}|"


def test_a_log_gets_plain_lines_a_table_and_the_errors(batch):
    done = batch.run(batch.model("good"), "--no_verify", batch.folder / "gone.pb", "--output_as_text=true")
    assert (done.returncode, done.stdout) == (1, "")
    assert re.search(r"^\[\d/2\] good: ok in ", done.stderr, re.MULTILINE)
    assert re.search(r"^good +ok +off .* 4 -> 3 ", done.stderr, re.MULTILINE)
    assert re.search(r"^gone: error: cannot read .*\n1 exported, 0 up to date, 1 failed", done.stderr, re.MULTILINE)
    assert "\x1b" not in done.stderr
    report = json.loads((batch.out / "report.json").read_text())
    good, gone = report["models"]
    assert (report["format_version"], good["verification"], good["error"], gone["after"]) == (1, None, None, None)
    assert good["after"]["bytes"] == (batch.out / "good.pbtxt").stat().st_size


def test_quiet_prints_nothing_when_all_is_well(batch):
    done = batch.run(batch.model("a"), "--quiet")
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")


def test_explain_lists_what_was_declined_even_for_a_skipped_model(batch):
    flags = {"transforms": "remove_nodes(op=Identity)", "outputs": "y,read", "verify": "false"}
    assert "declined" not in batch.run(batch.model("a"), **flags).stderr
    assert "a: remove_nodes declined 'read'" in batch.run(batch.model("a"), "--explain", **flags).stderr
    assert batch.statuses() == {"a": "skipped"}


def test_a_terminal_gets_a_bar_on_which_names_stay_text(batch):
    screen, terminal = pty.openpty()
    models = batch.model(MARKUP), batch.folder / "[red]\x1b[2Jgone.pb"
    options = {"stderr": terminal, "env": {"TERM": "xterm", "COLUMNS": "200", "LC_ALL": "C.UTF-8"}}
    running = batch.launch("export_graphs", *models, f"--out_dir={batch.out}", "--jobs=1", **options)
    os.close(terminal)
    shown = b""
    with contextlib.suppress(OSError):  # Reading fails once the other end has closed.
        while block := os.read(screen, 4096):
            shown += block
    os.close(screen)
    bar = shown.decode().partition("Model")[0]
    assert running.wait() == 1
    assert "━" in bar
    assert MARKUP in bar
    assert r"[red]\x1b[2Jgone: failed" in bar
    assert b"\x1b[2J" not in shown


def test_the_page_puts_failures_first_and_keeps_names_as_text(batch):
    odd = batch.model(os.fsdecode(b"caf\xe9"))
    batch.run(odd, batch.model(MARKUP, output="<script>y", op="<img src=x>"), batch.folder / "<iframe>.pb")
    assert list(batch.statuses().values()) == ["ok", "ok", "failed"]
    page = Page(batch.out / "report.html")
    assert page.text.index("|<iframe>|") < page.text.index(f"|{MARKUP}|") < page.text.index("|caf?|")
    assert "|<script>y|" in page.text
    assert "|<img src=x>|1|1|" in page.text
    assert "|Identity|1|0|" in page.text
    assert not page.tags & {"script", "img", "iframe", "link"}
    assert not page.attributes & {"onclick", "src", "href"}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "there are no models"),
        (["a.pb", "--jobs=0"], "jobs must be more than 0"),
        (["a.pb", "--timeout=nan"], "timeout must be more than 0"),
        (["a.pb", "--output=y"], "unrecognized arguments: --output=y"),
        (["a.pb", "--output_format=onnx"], "graph_def or saved_model"),
        (["--manifest=missing.toml"], "missing.toml': No such file"),
    ],
)
def test_a_bad_request_gets_one_line(batch, arguments, message):
    done = batch.run(*arguments)
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert message in done.stderr
    assert not batch.out.exists()


def test_an_output_folder_that_cannot_be_made_is_named(batch):
    done = batch.run(batch.model("a"), out_dir=batch.model("file"))
    assert done.returncode == 1
    assert re.search("cannot write .*file.pbtxt.*Not a directory", done.stderr)


def test_every_flag_of_transform_graph_is_taken():
    def flags(name):
        return set(re.findall(r"^  (--\w+)", command(name, "--help").stdout, re.MULTILINE))

    assert flags("transform_graph") - flags("export_graphs") == {"--in_graph", "--out_graph", "--report"}


def test_the_examples_in_the_manual_run(batch):
    (batch.folder / "examples").symlink_to(ROOT / "examples")
    blocks = dict(re.findall(r"```(toml|python)\n(.*?)```", (ROOT / "docs/batch-export.md").read_text(), re.DOTALL))
    (batch.folder / "models.toml").write_text(blocks["toml"])
    assert batch.launch("python", "-c", blocks["python"], cwd=batch.folder).wait() == 0
    assert batch.statuses() == {"digits": "ok", "digits-small": "ok", "digits-served": "ok"}


def test_a_log_on_a_full_disk_costs_nothing(batch):
    with open("/dev/full", "w") as log:
        done = command("export_graphs", *map(batch.model, "ab"), out_dir=batch.out, options={"stderr": log})
    assert done.returncode == 0
    batch.assert_exported("a", "b")
