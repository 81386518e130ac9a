"""report.html: the failures first, and then each model, which opens to show what a single run's page does."""

from collections.abc import Iterator
from html import escape

from graph_transforms import _page as parts
from graph_transforms import _wording as wording
from graph_transforms.batch.results import BatchReport, Result
from graph_transforms.report import Stats


def page(report: BatchReport) -> Iterator[str]:
    return parts.document(f"Export: {report.totals()}", body(report))


def body(report: BatchReport) -> Iterator[str]:
    yield "<h1>Export report</h1>\n"
    yield f'<p class="soft">graph-transforms {escape(report.version)}, {wording.duration(report.seconds)}</p>\n'
    yield _tiles(report)
    if failed := report.failed:
        yield "<h2>Failed</h2>\n"
        yield from map(_failure, failed)
    exported = [(model, model.before, model.after) for model in report.models if model.before and model.after]
    if exported:
        yield "<h2>Models</h2>\n"
        yield f'<div class="models"><div class="heading"><span>Name</span><span>Size {parts.KEY}</span>'
        yield '<span>Nodes</span><span>Verification</span><span class="number">Time</span></div>\n'
        for model, before, after in sorted(exported, key=lambda entry: not parts.cautions(entry[0])):
            yield f"<details{' open' * (len(exported) == 1)}>{_summary(model, before, after)}"
            yield f'<div class="more">{parts.details(model, model.path, model.output or "")}</div></details>\n'
        yield "</div>\n"


def _tiles(report: BatchReport) -> str:
    counts = [
        ("failed", report.count("failed"), "bad"),
        ("exported", report.count("ok"), "good"),
        ("up to date", report.count("skipped"), "good"),
        ("not verified", sum(model.not_verified for model in report.models), "warn"),
    ]
    tiles = [parts.tile(f"{count:,}", label, colour if count else "soft") for label, count, colour in counts]
    if before := sum(model.before.bytes for model in report.models if model.before):
        after = sum(model.after.bytes for model in report.models if model.after)
        tiles.append(parts.tile(f"{wording.size(before)} &rarr; {wording.size(after)}", "total size"))
    return parts.tiles(*tiles)


def _failure(model: Result) -> str:
    return (
        f'<div class="failure"><b>{escape(model.name)}</b><code class="soft">{escape(model.path)}</code>'
        f'<pre class="bad">{escape(model.error or "")}</pre></div>\n'
    )


def _summary(model: Result, before: Stats, after: Stats) -> str:
    verdict = wording.verdict(model.verification)
    return (
        f"<summary><span><b>{escape(model.name)}</b>"
        f'<small class="soft">{"up to date" if model.status == "skipped" else "exported"}</small></span>'
        f"{parts.bars(before.bytes, after.bytes, wording.size)}{parts.bars(before.nodes, after.nodes)}"
        f'<span class="{parts.VERDICT_COLOURS[verdict]}">{verdict}</span>'
        f'<span class="number soft">{wording.duration(model.seconds)}</span>{parts.cautions(model)}</summary>'
    )
