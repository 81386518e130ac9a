"""From Python's arguments to the extension's."""

import os
from collections.abc import Iterable

StrPath = str | os.PathLike[str]
Names = str | Iterable[str]


def joined(words: Names, separator: str = ",") -> str:
    """One string is taken as already joined."""
    return words if isinstance(words, str) else separator.join(words)
