"""What the command shows on stderr: progress, as a bar or as lines, and the closing table."""

import contextlib
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

from graph_transforms.batch import wording
from graph_transforms.batch.results import BatchReport, Result

Progress = Callable[[Result, int, int], None]


def printable(text: str) -> str:
    """A name cannot move the cursor or fake a line."""
    return text if text.isprintable() else "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def say(*lines: str) -> None:
    with contextlib.suppress(BrokenPipeError):  # The batch outlives whoever was reading.
        sys.stderr.write("".join(f"{printable(line)}\n" for line in lines))


def _line(result: Result, done: int, total: int) -> str:
    outcome = f"{result.status} (not verified)" if result.not_verified else result.status
    cause = f": {result.error.splitlines()[0]}" if result.error else ""
    return f"[{done}/{total}] {result.name}: {outcome} in {wording.duration(result.seconds)}{cause}"


@contextlib.contextmanager
def lines() -> Iterator[Progress]:
    yield lambda result, done, total: say(_line(result, done, total))


@contextlib.contextmanager
def bar() -> Iterator[Progress]:
    from rich import console, progress, text  # Slow to import, and a log has no use for it.

    columns = (progress.SpinnerColumn(), progress.BarColumn(), progress.MofNCompleteColumn())
    clocks = (progress.TimeElapsedColumn(), progress.TextColumn("{task.description}", markup=False))
    with progress.Progress(*columns, *clocks, console=console.Console(stderr=True), transient=True) as display:
        task = display.add_task("", total=None)

        def advance(result: Result, done: int, total: int) -> None:
            if result.status == "failed":
                display.console.print(text.Text(printable(_line(result, done, total)), style="red"))
            display.update(task, completed=done, total=total, description=printable(result.name))

        yield advance


def _row(model: Result) -> list[str]:
    sizes = nodes = ""
    if model.before and model.after:
        sizes = f"{wording.size(model.before.bytes)} -> {wording.size(model.after.bytes)}"
        nodes = f"{model.before.nodes:,} -> {model.after.nodes:,}"
    return [printable(model.name), model.status, wording.verdict(model), sizes, nodes, wording.duration(model.seconds)]


def table(report: BatchReport) -> None:
    rows = [["Model", "Status", "Verification", "Size", "Nodes", "Time"], *map(_row, report.models)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    layout = "  ".join(f"{{:{side}{width}}}" for side, width in zip("<<<>>>", widths, strict=True))
    say("", *(layout.format(*row) for row in rows), "")


def problems(report: BatchReport) -> None:
    """Failures come last, where the eye lands."""
    for model in report.models:
        declined = [f"{entry.transform} declined '{entry.node}': {entry.reason}" for entry in model.declined]
        say(*(f"{model.name}: {text}" for text in declined + wording.cautions(model)))
    for model in report.failed:
        first, *rest = (model.error or "").split("\n")
        say(f"{model.name}: error: {first}", *(f"  {line}" for line in rest))


def totals(report: BatchReport, out_dir: str) -> None:
    say(f"{wording.totals(report)}, in {wording.duration(report.seconds)}. See {Path(out_dir, 'report.html')}")
