"""From Python's arguments to the extension's. Nothing here loads the extension."""

import math
import numbers
import os
import reprlib
import sys
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal

StrPath = str | os.PathLike[str]
Names = str | Iterable[str]
Batches = Iterable[Any]


def joined(words: Names, separator: str = ",") -> str:
    """One string is taken as already joined."""
    return words if isinstance(words, str) else separator.join(words)


def is_path(value: Any) -> bool:
    return isinstance(value, str | bytes | os.PathLike) and os.fsdecode(value) != "" and "\0" not in os.fsdecode(value)


@dataclass(frozen=True)
class Option:
    """A row of the table in cc/pipeline/options.h; option.h, next to it, explains the kinds."""

    name: str
    type: Literal["bool", "number", "string", "strings"]
    kind: Literal["plain", "comma_list", "space_list", "choice", "file", "checkpoint", "path_of_run", "display"]
    default: object
    placeholder: str
    help: str

    @property
    def takes_paths(self) -> bool:
        return self.kind in ("file", "checkpoint", "path_of_run")

    def normalized(self, value: Any) -> Any:
        """Gives each value one spelling: a bool, a float, a string or a list of strings. Raises ValueError."""
        if self.type == "bool":
            self._require(value in (True, False), "true or false", value)
            return bool(value)
        if self.type == "number":
            is_number = isinstance(value, numbers.Real) and not isinstance(value, bool)
            self._require(
                is_number and (0 <= value <= sys.float_info.max or value == math.inf), "a number, 0 or more", value
            )
            return float(value)
        if self.kind == "choice":
            self._require(value in self.placeholder.split("|"), self.placeholder.replace("|", " or "), value)
        strings = self._strings(value)
        if self.kind in ("comma_list", "space_list"):
            return joined(strings, "," if self.kind == "comma_list" else " ")
        return strings if self.type == "strings" else "".join(strings)

    def _strings(self, value: Any) -> list[str]:
        if value == "":
            return []
        many = self.type == "strings" or self.kind == "space_list"
        is_list = many and isinstance(value, Iterable) and not isinstance(value, str | bytes | Mapping)
        items = list(value) if is_list else [value]
        noun = "path" if self.takes_paths else "string"
        suitable = all(is_path(item) if self.takes_paths else isinstance(item, str) for item in items)
        self._require(suitable, f"a {noun} or a list of {noun}s" if many else f"a {noun}", value)
        return [os.fsdecode(item) for item in items]

    def _require(self, condition: bool, expected: str, value: object) -> None:
        if not condition:
            raise ValueError(f"{self.name} must be {expected}, not {reprlib.repr(value)}")
