"""The options of one model: their types, their defaults and the files that they name."""

import os
import re
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any, Literal, TypedDict, cast

from graph_transforms._arguments import Names, StrPath, joined


class Options(TypedDict, total=False):
    """The keywords of `transform_file`."""

    inputs: Names
    outputs: Names
    transforms: Names
    signature: str | None
    tags: Names
    output_format: Literal["graph_def", "saved_model"]
    output_as_text: bool
    verify: bool
    verify_inputs: StrPath | None
    verify_tolerance: float | None
    load_library: StrPath | Iterable[StrPath]


DEFAULTS: Options = {
    "inputs": "",
    "outputs": "",
    "transforms": "optimize_for_inference",
    "signature": None,
    "tags": "",
    "output_format": "graph_def",
    "output_as_text": False,
    "verify": True,
    "verify_inputs": None,
    "verify_tolerance": None,
    "load_library": [],
}

# The one parameter of a transform that names a file.
_RANGE_LOG = re.compile(r'\bmin_max_log_file\s*=\s*("[^"]*"|[^\s,()"]+)')


def absolute(path: StrPath, folder: StrPath = "") -> str:
    """Workers may run in another folder, or on another machine."""
    return os.path.join(os.getcwd(), folder, os.path.expanduser(path))


def is_path(value: object) -> bool:
    return isinstance(value, str | os.PathLike) and os.fspath(value) != "" and "\0" not in os.fspath(value)


def _one_or_many(accepts: Callable[[object], bool]) -> Callable[[object], bool]:
    return lambda value: all(map(accepts, value)) if isinstance(value, list) else accepts(value)


_WORDS = "a string or a list of strings", _one_or_many(lambda value: isinstance(value, str))
_BOOLEAN = "true or false", lambda value: isinstance(value, bool)
_EXPECTED: dict[str, tuple[str, Callable[[Any], bool]]] = {
    "inputs": _WORDS,
    "outputs": _WORDS,
    "transforms": _WORDS,
    "signature": ("a string", lambda value: isinstance(value, str)),
    "tags": _WORDS,
    "output_format": ("graph_def or saved_model", lambda value: value in ("graph_def", "saved_model")),
    "output_as_text": _BOOLEAN,
    "verify": _BOOLEAN,
    "verify_inputs": ("a path", is_path),
    "verify_tolerance": ("a number, 0 or more", lambda value: isinstance(value, int | float) and value >= 0),
    "load_library": ("a path or a list of paths", _one_or_many(is_path)),
}


def refuse_unknown(keys: Iterable[str], known: Collection[str]) -> None:
    for key in keys:
        if key not in known:
            import difflib

            guess = "".join(f"did you mean {word!r}? " for word in difflib.get_close_matches(key, known, n=1))
            raise ValueError(f"unknown key {key!r}; {guess}(known: {', '.join(known)})")


def normalized(given: Mapping[str, Any], folder: StrPath = "") -> Options:
    """Checks the options, and gives each one spelling. Paths are taken as relative to `folder`."""
    refuse_unknown(given, DEFAULTS)
    options = {}
    for key, value in given.items():
        if value is None:
            continue
        if isinstance(value, Iterable) and not isinstance(value, str | Mapping):
            value = list(value)
        expected, accepts = _EXPECTED[key]
        if not accepts(value):
            raise ValueError(f"{key} must be {expected}, not {value!r}")
        if key == "transforms":
            value = _RANGE_LOG.sub(
                lambda match: 'min_max_log_file="{}"'.format(absolute(match[1].strip('"'), folder)), joined(value, " ")
            )
        elif key == "verify_inputs":
            value = absolute(value, folder)
        elif key == "load_library":
            value = [absolute(library, folder) for library in (value if isinstance(value, list) else [value])]
        elif isinstance(value, list):
            value = joined(value)
        options[key] = value
    return cast(Options, options)


def with_defaults(options: Options) -> Options:
    options = DEFAULTS | options
    # Either of these would turn verification back on.
    return options if options["verify"] else options | {"verify_inputs": None, "verify_tolerance": None}


def files_named_by(options: Options) -> list[str]:
    """The files other than the model's that the result depends on. `options` are normalized and complete."""
    logs = [value.strip('"') for value in _RANGE_LOG.findall(joined(options["transforms"]))]
    libraries = cast(list[str], options["load_library"])
    return [os.fspath(file) for file in (*logs, *libraries, options["verify_inputs"]) if file]
