"""What the command shows on stderr: progress, as a bar or as lines, and the closing table."""

import contextlib
from collections.abc import Callable, Iterator
from pathlib import Path

from graph_transforms import _wording as wording
from graph_transforms._wording import printable
from graph_transforms.batch.results import BatchReport, Result

Progress = Callable[[Result, int, int], None]


def say(*lines: str) -> None:
    """The batch outlives its log, whether the reader has gone or the disk is full.

    sys.stderr would keep what it could not write, and fail again at exit.
    """
    with contextlib.suppress(OSError), open(2, "w", errors="backslashreplace", closefd=False) as stderr:
        stderr.writelines(f"{printable(line)}\n" for line in lines)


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
    verdict = "" if model.status == "failed" else wording.verdict(model.verification)
    return [printable(model.name), model.status, verdict, sizes, nodes, wording.duration(model.seconds)]


def table(report: BatchReport) -> None:
    rows = [["Model", "Status", "Verification", "Size", "Nodes", "Time"], *map(_row, report.models)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    layout = "  ".join(f"{{:{side}{width}}}" for side, width in zip("<<<>>>", widths, strict=True))
    say("", *(layout.format(*row) for row in rows), "")


def problems(report: BatchReport) -> None:
    """Failures come last, where the eye lands."""
    for model in report.models:
        declined = [f"{entry.transform} declined '{entry.node}': {entry.reason}" for entry in model.declined]
        if texts := declined + wording.cautions(model.verification, model.warnings):
            say(*(f"{model.name}: {text}" for text in texts))
    for model in report.failed:
        first, *rest = (model.error or "").split("\n")
        say(f"{model.name}: error: {first}", *(f"  {line}" for line in rest))


def totals(report: BatchReport, out_dir: str) -> None:
    say(f"{report.totals()}, in {wording.duration(report.seconds)}. See {Path(out_dir, 'report.html')}")
