"""Makes transforms and rules of Python functions. python/native/plugins.cc reads the declarations."""

from __future__ import annotations

import inspect
import re
import types
import typing
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar, get_args, get_origin, overload

from graph_transforms import _plugins
from graph_transforms._arguments import Names
from graph_transforms._graph import Rewriter
from graph_transforms._handles import Node
from graph_transforms._loader import native

_Transform = TypeVar("_Transform", bound=Callable[..., None])
_Rule = TypeVar("_Rule", bound=Callable[[Node, Rewriter], None])

_PARSERS: dict[str, Callable[[str], object]] = {
    "str": str,
    "int": int,
    "float": float,
    "bool": lambda text: text in ("true", "1"),
    "Path": Path,
}


@dataclass(frozen=True)
class Parameter:
    name: str
    type: str
    help: str
    default: str | None
    required: bool
    repeated: bool
    choices: list[str]

    def parse(self, texts: list[str]) -> object:
        values = list(map(_PARSERS[self.type], texts))
        return values if self.repeated else values[0]


@dataclass(frozen=True)
class Declaration:
    name: str
    help: str
    function: Callable[..., object]


@dataclass(frozen=True)
class Transform(Declaration):
    parameters: list[Parameter]
    lossy: bool

    def call(self, workbench: native.Workbench, given: dict[str, list[str]]) -> None:
        keywords = {each.name: each.parse(given[each.name]) for each in self.parameters if given[each.name]}
        _refuse_result(self.function(Rewriter(workbench), **keywords))


@dataclass(frozen=True)
class Rule(Declaration):
    ops: list[str]
    standalone: bool

    def call(self, workbench: native.Workbench, node: int) -> None:
        _refuse_result(self.function(Node(workbench, node), Rewriter(workbench)))


def _refuse_result(result: object) -> None:
    """Other rewriters take a returned node for the replacement, which here would silently do nothing."""
    if result is not None and not isinstance(result, bool):
        raise TypeError(f"it returned {type(result).__name__}; make edits through the rewriter, and return nothing")


def _name_of(function: Callable[..., None], name: str | None) -> str:
    name = name or getattr(function, "__name__", "")
    if not name or not re.fullmatch(r"[A-Za-z]\w*", name, re.ASCII):
        raise ValueError(f"{name!r} cannot be written in a list of transforms; choose another with name=")
    return name


def _parameter(declared: inspect.Parameter, annotation: Any) -> Parameter:
    required, description = declared.default is declared.empty, ""
    if get_origin(annotation) in (typing.Union, types.UnionType) and get_args(annotation)[1:] == (type(None),):
        annotation = get_args(annotation)[0]
    if get_origin(annotation) is Annotated:
        annotation, description = get_args(annotation)[:2]
        return replace(_parameter(declared, annotation), help=str(description))
    repeated = get_origin(annotation) is list
    item = get_args(annotation)[0] if repeated else annotation or type(declared.default)
    choices = list(get_args(item)) if get_origin(item) is Literal else []
    item = type(choices[0]) if choices else item
    by_keyword = declared.kind in (declared.POSITIONAL_OR_KEYWORD, declared.KEYWORD_ONLY)
    if item not in (str, int, float, bool, Path) or not by_keyword or declared.name == "ignore_errors":
        raise TypeError(
            f"the parameter {declared.name!r} must be a keyword other than ignore_errors, "
            "of type str, int, float, bool, Path or Literal[...], or a list of one of those"
        )
    default = None if required or repeated or declared.default is None else _spelling(declared.default)
    return Parameter(declared.name, item.__name__, description, default, required, repeated, [*map(_spelling, choices)])


def _spelling(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


def _parameters(function: Callable[..., None]) -> list[Parameter]:
    declared = list(inspect.signature(function).parameters.values())
    if not declared:
        raise TypeError("a transform takes the graph as its first argument")
    # The graph's own annotation is not evaluated, as it may name what only a type checker imports.
    annotations = {each.name: each.annotation for each in declared[1:] if each.annotation is not each.empty}
    holder = types.SimpleNamespace(__annotations__=annotations)
    hints = typing.get_type_hints(holder, getattr(inspect.unwrap(function), "__globals__", {}), include_extras=True)
    return [_parameter(each, hints.get(each.name)) for each in declared[1:]]


@overload
def transform(function: _Transform, /) -> _Transform: ...
@overload
def transform(*, name: str | None = None, lossy: bool = False) -> Callable[[_Transform], _Transform]: ...
def transform(function: Any = None, /, *, name: str | None = None, lossy: bool = False) -> Any:
    """Makes `function(graph, **parameters)` a transform under its own name.

    Its docstring is the help, and its annotations say what the parameters accept: `Annotated[float, "help"]` also
    describes one. A `lossy` transform trades accuracy for size or speed, so verification allows more.
    """

    def declare(function: _Transform) -> _Transform:
        description = inspect.getdoc(function) or ""
        _plugins.declare(Transform(_name_of(function, name), description, function, _parameters(function), lossy))
        return function

    return declare if function is None else declare(function)


def rule(op: Names, *, name: str | None = None, standalone: bool = False) -> Callable[[_Rule], _Rule]:
    """Makes `function(node, rw)` a rule, which is tried on each node of these ops, and again on what it makes.

    It is a transform under its own name. Unless it is `standalone`, optimize_for_inference applies it too.
    """
    ops = [] if callable(op) else [op] if isinstance(op, str) else list(op)
    if not ops or not all(isinstance(each, str) and each for each in ops):
        raise TypeError('a rule names the ops that it is tried on, as in @rule(op="Minimum")')

    def declare(function: _Rule) -> _Rule:
        summary = " ".join((inspect.getdoc(function) or "").partition("\n\n")[0].split())
        _plugins.declare(Rule(_name_of(function, name), summary, function, ops, standalone))
        return function

    return declare
