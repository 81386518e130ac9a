"""The options of one model in a batch."""

import os
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, cast

from graph_transforms._arguments import StrPath
from graph_transforms._options import OPTIONS, Options

MODEL_OPTIONS = {name: OPTIONS[name] for name in Options.__annotations__}


def absolute(path: StrPath, folder: StrPath = "") -> str:
    """Workers may run in another folder, or on another machine."""
    return os.path.join(os.getcwd(), folder, os.path.expanduser(path))


def refuse_unknown(keys: Iterable[str], known: Collection[str]) -> None:
    for key in keys:
        if key not in known:
            import difflib

            guess = "".join(f"did you mean {word!r}? " for word in difflib.get_close_matches(key, known, n=1))
            raise ValueError(f"unknown key {key!r}; {guess}(known: {', '.join(known)})")


@dataclass(frozen=True)
class Settings:
    """Options that have been checked, each in one spelling and with absolute paths."""

    options: Options
    transforms_folder: str
    """Where relative paths in the transforms start from. Only a worker can tell which parameters are paths."""

    @classmethod
    def of(cls, given: Mapping[str, Any], folder: StrPath = "") -> "Settings":
        """Paths are taken as relative to `folder`."""
        refuse_unknown(given, MODEL_OPTIONS)
        options = {key: OPTIONS[key].normalized(value) for key, value in given.items() if value is not None}
        for key, value in options.items():
            if OPTIONS[key].takes_paths and value:
                is_list = isinstance(value, list)
                options[key] = [absolute(path, folder) for path in value] if is_list else absolute(value, folder)
        return cls(cast(Options, options), absolute(folder))

    @classmethod
    def defaults(cls) -> "Settings":
        return cls.of({name: option.default for name, option in MODEL_OPTIONS.items()})

    def __or__(self, overrides: "Settings") -> "Settings":
        source_of_transforms = overrides if "transforms" in overrides.options else self
        return Settings(self.options | overrides.options, source_of_transforms.transforms_folder)

    def paths(self) -> list[str]:
        values: list[Any] = [value for key, value in self.options.items() if value and OPTIONS[key].takes_paths]
        return [path for value in values for path in (value if isinstance(value, list) else [value])]
