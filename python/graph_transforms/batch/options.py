"""The options of one model in a batch."""

import os
import re
from collections.abc import Collection, Iterable, Mapping
from typing import Any, cast

from graph_transforms._arguments import StrPath, joined
from graph_transforms._options import OPTIONS, Options

MODEL_OPTIONS = {name: OPTIONS[name] for name in Options.__annotations__}

# The one parameter of a transform that names a file.
_RANGE_LOG = re.compile(r'\bmin_max_log_file\s*=\s*("[^"]*"|[^\s,()"]+)')


def absolute(path: StrPath, folder: StrPath = "") -> str:
    """Workers may run in another folder, or on another machine."""
    return os.path.join(os.getcwd(), folder, os.path.expanduser(path))


def refuse_unknown(keys: Iterable[str], known: Collection[str]) -> None:
    for key in keys:
        if key not in known:
            import difflib

            guess = "".join(f"did you mean {word!r}? " for word in difflib.get_close_matches(key, known, n=1))
            raise ValueError(f"unknown key {key!r}; {guess}(known: {', '.join(known)})")


def normalized(given: Mapping[str, Any], folder: StrPath = "") -> Options:
    """Checks the options, and gives each one spelling. Paths are taken as relative to `folder`."""
    refuse_unknown(given, MODEL_OPTIONS)
    options = {key: OPTIONS[key].normalized(value) for key, value in given.items() if value is not None}
    for key, value in options.items():
        if key == "transforms":
            options[key] = _RANGE_LOG.sub(
                lambda match: 'min_max_log_file="{}"'.format(absolute(match[1].strip('"'), folder)), value
            )
        elif OPTIONS[key].takes_paths and value:
            options[key] = (
                [absolute(path, folder) for path in value] if isinstance(value, list) else absolute(value, folder)
            )
    return cast(Options, options)


def with_defaults(options: Options) -> Options:
    return normalized({name: option.default for name, option in MODEL_OPTIONS.items()}) | options


def paths_in(options: Options) -> list[str]:
    """The paths that normalized options name."""
    values: list[Any] = [value for key, value in options.items() if value and OPTIONS[key].takes_paths]
    return [path for value in values for path in (value if isinstance(value, list) else [value])]


def range_logs(options: Options) -> list[str]:
    return [value.strip('"') for value in _RANGE_LOG.findall(joined(options["transforms"]))]
