"""Copies the table of cc/pipeline/options.h into the Python package.

The package needs it without the extension: a type checker runs nothing, and a batch's supervisor must not load
TensorFlow's libraries.
"""

import json
from pathlib import Path

from graph_transforms._arguments import Option
from graph_transforms._loader import native

MODULE = Path(__file__).parents[1] / "python/graph_transforms/_options.py"

_TEMPLATE = '''"""The options of a run. tools/write_options.py writes this file from cc/pipeline/options.h."""
# ruff: noqa: E501
# fmt: off

from collections.abc import Iterable
from typing import Literal, TypedDict

from graph_transforms._arguments import Batches, Names, Option, StrPath


class Options(TypedDict, total=False):
    """What decides the result for one model."""

{of_model}


class RunOptions(Options, total=False):
    """The keywords of `transform_file`."""

{of_run}


OPTIONS = {{option.name: option for option in (
{rows}
)}}
'''


def _annotation(option: Option) -> str:
    if option.name == "calibration_inputs":
        return "StrPath | Batches | None"
    if option.kind == "choice":
        return f"Literal{json.dumps(option.placeholder.split('|'))}"
    if option.takes_paths:
        return "StrPath | Iterable[StrPath]" if option.type == "strings" else "StrPath | None"
    if option.type == "strings" or option.kind == "space_list":
        return "Names"
    if option.type == "bool":
        return "bool | None" if option.default is None else "bool"
    return "float | None" if option.type == "number" else "str | None"


def _fields(options: list[Option]) -> str:
    return "\n".join(f"    {option.name}: {_annotation(option)}" for option in options)


def module_text() -> str:
    options = [Option(*row) for row in native.option_table()]
    keywords = [option for option in options if option.name not in ("in_graph", "out_graph")]
    of_run = [option for option in keywords if option.kind in ("path_of_run", "display")]
    return _TEMPLATE.format(
        of_model=_fields([option for option in keywords if option not in of_run]),
        of_run=_fields(of_run),
        rows="\n".join(f"    Option{tuple(vars(option).values())!r}," for option in options),
    )


if __name__ == "__main__":
    MODULE.write_text(module_text(), encoding="utf-8")
