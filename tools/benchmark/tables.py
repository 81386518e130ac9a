"""Markdown output."""

import os
import platform
import re
from collections.abc import Sequence
from pathlib import Path

import tensorflow as tf

from tools.benchmark.timing import Timing


def hardware() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return (
        f"{model[1] if model else platform.machine()}, {len(os.sched_getaffinity(0))} cores, {size(memory)} of memory; "
        f"{platform.system()}, Python {platform.python_version()}, TensorFlow {tf.__version__}"
    )


def number(value: float) -> str:
    """Three significant digits, and never an exponent."""
    return f"{value:,.{0 if value >= 100 else 1 if value >= 10 else 2}f}"


def duration(seconds: float) -> str:
    unit, name = (1, "s") if seconds >= 1 else (1e-3, "ms") if seconds >= 1e-3 else (1e-6, "µs")
    return f"{number(seconds / unit)} {name}"


def size(count: float) -> str:
    unit, name = (1e9, "GB") if count >= 1e9 else (1e6, "MB") if count >= 1e6 else (1e3, "kB")
    return f"{number(count / unit)} {name}"


def times(factor: float) -> str:
    return f"{number(factor)}x"


def elapsed(timing: Timing | None) -> str:
    if timing is None:
        return "-"
    return "failed" if timing.failure else ("> " if timing.capped else "") + duration(timing.seconds)


def peak(timing: Timing | None) -> str:
    return size(timing.peak) if timing and timing.finished else "-"


def show(title: str, rows: Sequence[dict[str, str]], *notes: str) -> None:
    """Prints a table whose columns are the rows' keys. One with no rows is left out."""
    if not rows:
        return
    header = list(dict.fromkeys(key for row in rows for key in row))
    lines = [header, ["---"] + ["--:"] * (len(header) - 1), *([row.get(key, "") for key in header] for row in rows)]
    print(f"### {title}\n")
    for line in lines:
        print("| " + " | ".join(cell.replace("|", "\\|") for cell in line) + " |")
    print()
    for note in filter(None, notes):
        print(note + "\n", flush=True)
