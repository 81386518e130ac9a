"""The export_graphs command."""

import argparse
import contextlib
import dataclasses
import logging
import os
import signal
import sys
from collections.abc import Iterator
from concurrent.futures import Executor
from typing import Any, NoReturn

from graph_transforms._arguments import Option
from graph_transforms._options import OPTIONS
from graph_transforms.batch import console
from graph_transforms.batch.options import MODEL_OPTIONS
from graph_transforms.batch.run import export

_VERIFY_HELP = "also fails a model that cannot be compared (default: every model is verified if it can be)"


def _fail(message: str, status: int = 1) -> NoReturn:
    console.say(f"export_graphs: {message}")
    sys.exit(status)


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        _fail(f"error: {message} (see --help)")


def _add_switch(group: Any, name: str, help_text: str) -> None:
    """As in transform_graph, a boolean is bare, =true or =false."""
    group.add_argument(f"--{name}", action="store_true", help=help_text)
    group.add_argument(f"--{name}=true", f"--{name}=True", dest=name, action="store_true", help=argparse.SUPPRESS)
    group.add_argument(f"--{name}=false", f"--{name}=False", dest=name, action="store_false", help=argparse.SUPPRESS)


def _add_option(group: Any, option: Option) -> None:
    help_text = option.help.replace("%", "%%")
    if option.type == "bool":
        _add_switch(group, option.name, help_text)
    else:
        action = "append" if option.type == "strings" else "store"
        parse = float if option.type == "number" else str
        group.add_argument(f"--{option.name}", action=action, type=parse, metavar=option.placeholder, help=help_text)


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="export_graphs",
        usage="export_graphs [MODEL...] [--manifest=FILE.toml] --out_dir=DIR [FLAGS]",
        description="Rewrites many TensorFlow models for deployment, and skips those that are up to date.",
        epilog="Writes DIR/report.json and DIR/report.html. Exits 0 when nothing failed, and otherwise 1.",
        argument_default=argparse.SUPPRESS,  # A flag that is left out must not override the manifest.
        allow_abbrev=False,
    )
    parser.add_argument(
        "models", nargs="*", default=[], metavar="MODEL", help="a GraphDef, SavedModel, checkpoint or Keras file"
    )

    batch = parser.add_argument_group("the batch")
    add = batch.add_argument
    add("--out_dir", required=True, metavar="DIR", help="where the results and the reports go")
    add("--manifest", metavar="FILE.toml", help="lists models, with defaults and each one's own name and options")
    add("--jobs", type=int, metavar="N", help="models at a time (default: the cores available, or the whole cluster)")
    add("--timeout", type=float, metavar="SECONDS", help="fails a model that takes longer (default: no limit)")
    add("--memory_gb", type=float, metavar="GB", help="memory for models running side by side (default: what is free)")
    add("--scheduler", metavar="ADDRESS", help="runs on this Dask cluster, which must see the same paths")
    _add_switch(batch, "force", "also exports the models that are up to date")
    _add_option(batch, OPTIONS["explain"])
    _add_option(batch, OPTIONS["quiet"])

    model = parser.add_argument_group("every model, as in transform_graph")
    for option in MODEL_OPTIONS.values():
        _add_option(model, dataclasses.replace(option, help=_VERIFY_HELP) if option.name == "verify" else option)
    model.add_argument("--no_verify", dest="verify", action="store_false", help="verifies no model")
    return parser


@contextlib.contextmanager
def _cluster(address: str) -> Iterator[Executor]:
    try:
        from distributed import Client
    except ImportError:
        raise ValueError("--scheduler needs Dask. Run: pip install 'dask[distributed]'") from None
    logging.disable(logging.ERROR)  # Dask logs tracebacks on losing its scheduler, which the report explains.
    try:
        client: Any = Client(address, set_as_default=False)  # type: ignore[no-untyped-call]
    except (OSError, ValueError) as error:
        raise ValueError(f"cannot reach a Dask scheduler at '{address}': {error}") from None
    with client:
        if not client.nthreads():
            console.say(f"export_graphs: waiting for workers; start some with: dask worker {address}")
        # By default Dask takes a call for a pure function, and may answer it with an earlier result.
        yield client.get_executor(pure=False)


def _run(flags: dict[str, Any]) -> int:
    quiet = flags.pop("quiet", False)
    with contextlib.ExitStack() as stack:
        if "scheduler" in flags:
            flags["executor"] = stack.enter_context(_cluster(flags.pop("scheduler")))
        if not quiet:
            flags["progress"] = stack.enter_context(console.bar() if os.isatty(2) else console.lines())
        report = export(**flags)
    if not quiet:
        console.table(report)
    console.problems(report)
    if not quiet:
        console.totals(report, flags["out_dir"])
    return 1 if report.failed else 0


def main() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        sys.exit(_run(vars(_parser().parse_intermixed_args())))
    except ValueError as error:
        _fail(f"error: {error}")
    except OSError as error:
        _fail(f"error: cannot write {repr(error.filename) if error.filename else 'the reports'}: {error.strerror}")
    except KeyboardInterrupt:
        _fail("interrupted; run the same command again to resume", 130)
