"""report.html: one page with no script and no outside resource. Every text from a model goes through `escape`."""

from collections.abc import Callable, Iterator
from html import escape
from pathlib import Path

from graph_transforms.batch import wording
from graph_transforms.batch.results import BatchReport, Result
from graph_transforms.report import Stats

_HEAD = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
"""
_KEY = '<i class="key before"></i>before<i class="key after"></i>after'
_VERDICT_COLOURS = {"passed": "good", "not verified": "warn", "off": "soft"}


def page(report: BatchReport) -> Iterator[str]:
    yield f"{_HEAD}<title>Export: {wording.totals(report)}</title>\n"
    yield f"<style>\n{Path(__file__).with_suffix('.css').read_text()}</style>\n<h1>Export report</h1>\n"
    yield f'<p class="soft">graph-transforms {escape(report.version)}, {wording.duration(report.seconds)}</p>\n'
    yield _tiles(report)
    if failed := report.failed:
        yield "<h2>Failed</h2>\n"
        yield from map(_failure, failed)
    exported = [(model, model.before, model.after) for model in report.models if model.before and model.after]
    if exported:
        yield f'<h2>Models</h2>\n<div class="models"><div class="heading"><span>Name</span><span>Size {_KEY}</span>'
        yield '<span>Nodes</span><span>Verification</span><span class="time">Time</span></div>\n'
        for model, before, after in sorted(exported, key=lambda entry: not wording.cautions(entry[0])):
            yield f"<details{' open' * (len(exported) == 1)}>{_summary(model, before, after)}"
            yield f'<div class="more">{_facts(model)}<h3>Ops</h3>{_ops(before, after)}</div></details>\n'
        yield "</div>\n"
    yield "</html>\n"


def _tiles(report: BatchReport) -> str:
    counts = [
        ("failed", report.count("failed"), "bad"),
        ("exported", report.count("ok"), "good"),
        ("up to date", report.count("skipped"), "good"),
        ("not verified", sum(model.not_verified for model in report.models), "warn"),
    ]
    tiles = [f'<p><b class="{colour if count else "soft"}">{count:,}</b>{label}</p>' for label, count, colour in counts]
    if before := sum(model.before.bytes for model in report.models if model.before):
        after = sum(model.after.bytes for model in report.models if model.after)
        tiles.append(f"<p><b>{wording.size(before)} &rarr; {wording.size(after)}</b>total size</p>")
    return f'<div class="tiles">{"".join(tiles)}</div>\n'


def _failure(model: Result) -> str:
    return (
        f'<div class="failure"><h3>{escape(model.name)}</h3><code class="soft">{escape(model.path)}</code>'
        f'<pre class="bad">{escape(model.error or "")}</pre></div>\n'
    )


def _bars(before: int, after: int, label: Callable[[int], str] = "{:,}".format, full: int = 0) -> str:
    full = full or max(before, after, 1)
    bars = (f'<i style="width:{100 * n / full:.3g}%"></i><span>{label(n)}</span>' for n in (before, after))
    return f'<span class="bars">{"".join(bars)}</span>'


def _summary(model: Result, before: Stats, after: Stats) -> str:
    verdict = wording.verdict(model)
    cautions = "".join(f'<span class="caution warn">{escape(text)}</span>' for text in wording.cautions(model))
    return (
        f"<summary><span><b>{escape(model.name)}</b>"
        f'<small class="soft">{"up to date" if model.status == "skipped" else "exported"}</small></span>'
        f"{_bars(before.bytes, after.bytes, wording.size)}{_bars(before.nodes, after.nodes)}"
        f'<span class="{_VERDICT_COLOURS[verdict]}">{verdict}</span>'
        f'<span class="time soft">{wording.duration(model.seconds)}</span>{cautions}</summary>'
    )


def _facts(model: Result) -> str:
    facts = [
        ("From", model.path),
        ("To", model.output or ""),
        ("Inputs", ", ".join(model.inputs)),
        ("Outputs", ", ".join(model.outputs)),
    ]
    if check := model.verification:
        facts += [("Difference", f"{name}: {e:.2g} (limit {check.tolerance:g})") for name, e in check.errors.items()]
    facts += [("Note", note) for note in model.notes]
    facts += [("Declined", f"{entry.transform}, '{entry.node}': {entry.reason}") for entry in model.declined]
    return f"<dl>{''.join(f'<dt>{label}</dt><dd>{escape(text)}</dd>' for label, text in facts if text)}</dl>"


def _ops(before: Stats, after: Stats) -> str:
    counts = {op: (before.ops.get(op, 0), after.ops.get(op, 0)) for op in before.ops | after.ops}
    full = max(map(max, counts.values()), default=0)
    ordered = sorted(counts, key=lambda op: (-max(counts[op]), op))
    rows = (f"<div><code>{escape(op)}</code>{_bars(*counts[op], full=full)}</div>" for op in ordered)
    return f'<div class="ops">{"".join(rows)}</div>'
