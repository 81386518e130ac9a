"""A run's report as HTML, and the parts that a batch's page shares with it.

A page has no script and no outside resource. Every text from a model goes through `escape`.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING

from graph_transforms import _wording as wording
from graph_transforms.report import Declined, MaskedLayer, Report, Stats, Step, Verification, Weight

if TYPE_CHECKING:
    from graph_transforms.batch.results import Result

_HEAD = """<!doctype html>
<html lang="en" style="color-scheme: light dark">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
"""
_NETRON = '<p class="soft">To see the graph itself, open the saved model in Netron.</p>\n'
_MOST_DECLINED = 100

KEY = '<span class="key"><i class="before"></i>before<i class="after"></i>after</span>'
VERDICT_COLOURS = {"passed": "good", "not verified": "warn", "off": "soft"}


def fragment(body: Iterable[str]) -> Iterator[str]:
    """For a notebook, whose own page the style leaves alone."""
    yield f'<style>\n{Path(__file__).with_suffix(".css").read_text()}</style>\n<div class="graph-transforms">\n'
    yield from body
    yield "</div>\n"


def document(title: str, body: Iterable[str]) -> Iterator[str]:
    yield f"{_HEAD}<title>{escape(title)}</title>\n"
    yield from fragment(body)
    yield "</html>\n"


def run_page(report_json: str) -> bytes:
    """What --report=FILE.html holds. The extension calls this."""
    report = Report.from_json(report_json)
    return "".join(document(f"Report: {Path(report.in_graph).name}", run_body(report))).encode(errors="replace")


def run_body(report: Report) -> Iterator[str]:
    before, after, verdict = report.before, report.after, wording.verdict(report.verification)
    yield f"<h1>{escape(Path(report.in_graph).name)}</h1>\n"
    formats = escape(f"{report.input_format} to {report.output_format}")
    yield f'<p class="soft">{formats}, in {wording.duration(report.seconds)}</p>\n'
    yield tiles(
        tile(
            f"{wording.size(before.bytes)} &rarr; {wording.size(after.bytes)}",
            f"size{bars(before.bytes, after.bytes, wording.size)}",
        ),
        tile(f"{before.nodes:,} &rarr; {after.nodes:,}", f"nodes{bars(before.nodes, after.nodes)}"),
        tile(verdict, "verification", VERDICT_COLOURS[verdict]),
    )
    yield f'<div class="card">{cautions(report)}{details(report, report.in_graph, report.out_graph)}'
    yield f"{_masked(report.masked)}</div>\n"
    yield _NETRON


def model_body(model: Report, ends: Iterable[tuple[object, ...]]) -> Iterator[str]:
    """A model that is open in Python. Each of its `ends` is a role, a name, a type and a shape."""
    now, columns = model.after, {"": "", "Name": "", "Type": "", "Shape": ""}
    yield f"<h1>{escape(' + '.join(Path(part).name or 'GraphDef' for part in model.in_graph.split(' + ')))}</h1>\n"
    yield tiles(tile(wording.size(now.bytes), "size"), tile(f"{now.nodes:,}", "nodes"))
    ops = sorted(now.ops.items(), key=lambda entry: -entry[1])
    yield '<div class="card">'
    yield _table("Inputs and outputs", columns, ([_code(str(cell)) for cell in end] for end in ends))
    rows = ((_code(op), f"{count:,}", _bar(count, ops[0][1])) for op, count in ops)
    yield _table("Ops", {"Op": "", "Nodes": "number", "": "chart"}, rows)
    yield f"{_weights(model.largest_weights)}</div>\n{_NETRON}"


def tile(figure: str, label: str, colour: str = "") -> str:
    return f'<p><b class="{colour}">{figure}</b>{label}</p>'


def tiles(*each: str) -> str:
    return f'<div class="tiles">{"".join(each)}</div>\n'


def _bar(value: float, full: float) -> str:
    return f'<i style="width:{100 * value / (full or 1):.3g}%"></i>'


def bars(before: int, after: int, label: Callable[[int], str] = "{:,}".format, full: int = 0) -> str:
    pair = (f"{_bar(n, full or max(before, after))}<span>{label(n)}</span>" for n in (before, after))
    return f'<span class="bars">{"".join(pair)}</span>'


def cautions(run: Report | Result) -> str:
    texts = wording.cautions(run.verification, run.warnings)
    return "".join(f'<span class="caution warn">{escape(text)}</span>' for text in texts)


def details(run: Report | Result, source: str, destination: str) -> str:
    facts = [
        ("From", source),
        ("To", destination),
        ("Inputs", ", ".join(run.inputs)),
        ("Outputs", ", ".join(run.outputs)),
        *(("Note", note) for note in run.notes),
    ]
    return (
        f"<dl>{''.join(f'<dt>{label}</dt><dd>{escape(text)}</dd>' for label, text in facts if text)}</dl>"
        + (_ops(run.before, run.after) if run.before and run.after else "")
        + _weights(run.largest_weights)
        + _steps(run.steps)
        + _declined(run.declined)
        + _errors(run.verification)
    )


def _code(text: str) -> str:
    return f"<code>{escape(text)}</code>"


def _table(title: str, columns: dict[str, str], rows: Iterable[Iterable[str]]) -> str:
    """`columns` gives each heading its cells' class. A table without rows is left out."""

    def row(cells: Iterable[str], tag: str) -> str:
        pairs = zip(cells, columns.values(), strict=True)
        return "<tr>" + "".join(f'<{tag} class="{kind}">{cell}</{tag}>' for cell, kind in pairs) + "</tr>"

    body = "".join(row(cells, "td") for cells in rows)
    return body and f"<h3>{title}</h3><table>{row(columns, 'th')}{body}</table>"


def _ops(before: Stats, after: Stats) -> str:
    counts = {op: (before.ops.get(op, 0), after.ops.get(op, 0)) for op in before.ops | after.ops}
    full = max(map(max, counts.values()), default=0)
    ordered = sorted(counts, key=lambda op: (-max(counts[op]), op))
    rows = (f"<div>{_code(op)}{bars(*counts[op], full=full)}</div>" for op in ordered)
    return f'<h3>Ops {KEY}</h3><div class="ops">{"".join(rows)}</div>'


def _weights(weights: list[Weight]) -> str:
    rows = (
        (_code(w.name), f"{escape(w.dtype)} {w.shape}", wording.size(w.bytes), _bar(w.bytes, weights[0].bytes))
        for w in weights
    )
    return _table("Largest weights", {"Node": "", "Type and shape": "", "Size": "number", "": "chart"}, rows)


def _steps(steps: list[Step]) -> str:
    longest = max((step.seconds for step in steps), default=0)
    rows = []
    for step in steps:
        failure = f' <span class="bad">failed and was skipped: {escape(step.error)}</span>' if step.error else ""
        time = wording.duration(step.seconds), _bar(step.seconds, longest)
        rows.append((_code(step.name) + failure, f"{step.edits:,}", *time))
        for rule, count in sorted(step.rules.items(), key=lambda entry: -entry[1]):
            rows.append((f'<span class="rule soft">{_code(rule)} applied {count:,}&times;</span>', "", "", ""))
    return _table("Transforms", {"Name": "", "Edits": "number", "Time": "number", "": "chart"}, rows)


def _declined(declined: list[Declined]) -> str:
    rows = ((_code(entry.transform), _code(entry.node), escape(entry.reason)) for entry in declined[:_MOST_DECLINED])
    table = _table("Declined rewrites", {"Transform": "", "Node": "", "Reason": ""}, rows)
    rest = len(declined) - _MOST_DECLINED
    return table + (f'<p class="soft">and {rest:,} more, which the JSON report lists</p>' if rest > 0 else "")


def _errors(check: Verification | None) -> str:
    if not check:
        return ""
    columns = {"Output": "", "Error": "number", "Limit": "number", "Share of the limit": "chart"}
    rows = [
        [_code(name), f"{error:.2g}", f"{check.tolerance:g}", _bar(min(error, check.tolerance), check.tolerance)]
        for name, error in check.errors.items()
    ]
    if agreement := check.top_class_agreement:
        columns["Same top class"] = "number"
        for row, name in zip(rows, check.errors, strict=True):
            row.append(f"{agreement[name]:.1%}" if name in agreement else "")
    return _table("Verification", columns, rows)


def _masked(layers: list[MaskedLayer]) -> str:
    rows = (
        (_code(m.name), f"{m.values:,}", f"{m.zeros / (m.values or 1):.1%}", _bar(m.zeros, m.values)) for m in layers
    )
    return _table("Pruned layers", {"Layer": "", "Values": "number", "Zeros": "number", "": "chart"}, rows)
