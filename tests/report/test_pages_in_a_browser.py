"""The pages of a run and of a batch, as Chromium shows them."""

import os
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

from graph_transforms import export, transform_file
from support.commands import command
from support.graphs import v1

MODEL = Path(__file__).parents[2] / "examples/digits.pb"
MARKUP = "<img src=x onerror=alert(1)><script>alert(2)<&amp;"
NO_NETWORK = ["--disable-quic", "--disable-component-update", "--host-resolver-rules=MAP * ~NOTFOUND"]


@pytest.fixture(scope="module")
def browser():
    program = shutil.which(os.environ.get("CHROMIUM", "chromium"))
    if not program:
        pytest.skip("needs chromium on PATH, or its path in CHROMIUM")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=NO_NETWORK)


@pytest.fixture
def show(browser, tmp_path, monkeypatch):
    """Opens a file, and checks at the end that it fetched nothing, ran nothing and logged nothing."""
    monkeypatch.chdir(tmp_path)
    page, events = browser.new_page(), []
    for event in "dialog", "console", "pageerror":
        page.on(event, lambda what: events.append(what))
    page.on("request", lambda request: request.is_navigation_request() or events.append(request))

    def open_file(name):
        page.goto((tmp_path / name).as_uri())
        return page

    yield open_file
    page.close()
    assert events == []


def rows(page, title):
    table = page.locator(f"h3:text-is('{title}') + table")
    return [row.locator("td").all_inner_texts() for row in table.locator("tr:has(td)").all()]


def widths(chart):
    return [bar.bounding_box()["width"] for bar in chart.locator("i").all()]


def model_with_markup():
    graph = v1.GraphDef()
    value = graph.node.add(name=f"w{MARKUP}", op="Const")
    value.attr["dtype"].type = 1
    value.attr["value"].tensor.CopyFrom(v1.make_tensor_proto([1.0, 2.0]))
    graph.node.add(name="unknown", op=MARKUP, input=[value.name])
    graph.node.add(name=MARKUP, op="Identity", input=["unknown"]).attr["T"].type = 1
    Path(f"{MARKUP}.pb").write_bytes(graph.SerializeToString())
    return f"{MARKUP}.pb"


def test_a_run_s_page_draws_its_figures_to_scale(show):
    transforms = ["optimize_for_inference", "quantize_weights"]
    report = transform_file(MODEL, "out.pb", transforms=transforms, verify=True, report="run.html")
    page = show("run.html")
    before, after = widths(page.locator(".tiles .bars").first)
    assert after / before == pytest.approx(report.after.bytes / report.before.bytes, abs=0.01)
    before, after = widths(page.locator(".ops > div:has(code:text-is('Const'))"))
    assert after / before == pytest.approx(report.after.ops["Const"] / report.before.ops["Const"], abs=0.02)
    assert [row[0] for row in rows(page, "Largest weights")] == [weight.name for weight in report.largest_weights]
    listed = rows(page, "Transforms")
    assert [row[:2] for row in listed if row[1]] == [[step.name, str(step.edits)] for step in report.steps]
    rules = {f"{rule} applied {n}\N{MULTIPLICATION SIGN}" for step in report.steps for rule, n in step.rules.items()}
    assert {row[0] for row in listed if not row[1]} == rules != set()
    assert {row[0]: float(row[1]) for row in rows(page, "Verification")} == pytest.approx(
        report.verification.errors, rel=0.05
    )
    page.set_viewport_size({"width": 375, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 375


def test_names_stay_text_on_the_command_s_page(show):
    flags = {"transforms": "remove_nodes(op=Identity)", "report": "run.html"}
    assert command("transform_graph", in_graph=model_with_markup(), out_graph="out.pb", **flags).returncode == 0
    page = show("run.html")
    assert (page.title(), page.inner_text("h1")) == (f"Report: {MARKUP}.pb", f"{MARKUP}.pb")
    assert MARKUP in page.locator(".ops code").all_inner_texts()
    assert rows(page, "Largest weights")[0][:2] == [f"w{MARKUP}", "float [2]"]
    assert rows(page, "Declined rewrites")[0][:2] == ["remove_nodes", MARKUP]
    assert page.locator("img, script").count() == 0


def test_a_model_on_a_batch_s_page_opens_with_a_click(show):
    export([MODEL, model_with_markup(), "missing.pb"], "out", verify=False)
    page = show("out/report.html")
    assert "missing.pb" in page.inner_text(".failure")
    digits = page.locator("details", has_text="digits")
    assert not digits.get_by_text("Largest weights").is_visible()
    digits.locator("summary").click()
    assert digits.get_by_text("Largest weights").is_visible()
    assert page.locator("img, script").count() == 0


def test_reports_show_themselves_in_a_notebook_and_leave_its_style_alone(show):
    model, style = model_with_markup(), "element => JSON.stringify(getComputedStyle(element))"
    notebook = "<!doctype html><meta charset=utf-8><p id=cell class=soft><i>text</i></p>"
    Path("empty.html").write_text(notebook)
    expected = show("empty.html").locator("#cell i").evaluate(style)
    reports = transform_file(model, "out.pb", verify=False), export(model, "out", verify=False)
    Path("notebook.html").write_text(notebook + "".join(report._repr_html_() for report in reports))
    page = show("notebook.html")
    assert page.locator("h1").all_inner_texts() == [model, "Export report"]
    assert min(widths(page.locator(".tiles .bars").first)) > 0
    assert page.locator("#cell i").evaluate(style) == expected
    assert page.locator("img, script").count() == 0
