"""Usage: join_sources.py OUTPUT_FOLDER SOURCE...

Joins C++ files into a few translation units. Compiled alone, a file spends most of its time on the headers and
templates of Abseil and protobuf, which a unit pays for once. Files share a unit only where that cannot change what a
name means, so nobody has to keep private names unique.
"""

import functools
import re
import sys
from collections.abc import Iterator
from pathlib import Path

MOST_LINES = 3000  # Keeps all cores busy, and the rebuild after an edit short.

# Comments, directives and literals, which declare nothing; then, in the group, everything else.
_TOKEN = re.compile(
    r"""//.*|/\*[\s\S]*?\*/|^\#(?:.*\\\n)*.*|R"(?:\w*)\([\s\S]*?\)\w*"|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'"""
    r"|(\d[\w']*|\w+|::|\S)",
    re.MULTILINE,
)


def _declarations(text: str) -> Iterator[tuple[str, bool]]:
    """Yields each name declared at namespace scope, and whether that namespace is anonymous. May yield too many."""
    tokens = [";", *filter(None, _TOKEN.findall(text)), ";"]
    scopes: list[str] = []
    statement: list[str] = []
    for before, token, after in zip(tokens, tokens[1:], tokens[2:], strict=False):
        if token == "{" and "namespace" in statement:
            scopes.append("anonymous" if before == "namespace" else "named")
        elif token == "{" and "enum" in statement and "class" not in statement:
            scopes.append("enum")
        elif token in "([{":
            scopes.append("inner")
        elif token in ")]}":
            del scopes[-1:]
        elif token.isidentifier() and "inner" not in scopes and "namespace" not in statement:
            follows_type = (before.isidentifier() or before in "*&>") and after in "([{=;:"
            in_list = before in "{," and after in "=;,}"
            if follows_type or in_list:
                yield token, "anonymous" in scopes
        statement = [] if token in "{};" else [*statement, token]


@functools.cache
def _names_in_header(path: str) -> frozenset[str]:
    text = Path(path).read_text(encoding="utf-8")
    return _included_names(text) | {name for name, _ in _declarations(text)}


def _included_names(text: str) -> frozenset[str]:
    headers = re.findall(r'^#include "((?:cc|python)/.*\.h)"', text, re.MULTILINE)
    return frozenset().union(*(_names_in_header(header) for header in headers if Path(header).exists()))


class Source:
    def __init__(self, path: str) -> None:
        text = Path(path).read_text(encoding="utf-8")
        included, declared = _included_names(text), list(_declarations(text))
        self.text = f'#line 1 "{path}"\n{text}\n'
        self.lines = text.count("\n")
        self.private = {name for name, anonymous in declared if anonymous or name not in included}
        self.visible = included | self.private
        # A macro or a using-directive would reach into the files after it.
        self.leaks = bool(re.search(r"^(#define|#pragma|using namespace (?!.*literals))", text, re.MULTILINE))

    def can_join(self, other: "Source") -> bool:
        return not (self.leaks or other.leaks or self.private & other.visible or other.private & self.visible)


def group(sources: list[Source]) -> list[list[Source]]:
    units: list[list[Source]] = []
    for source in sources:
        for unit in units:
            if sum(other.lines for other in unit) < MOST_LINES and all(map(source.can_join, unit)):
                unit.append(source)
                break
        else:
            units.append([source])
    return units


if __name__ == "__main__":
    folder, *paths = sys.argv[1:]
    for number, unit in enumerate(group([Source(path) for path in paths])):
        name = f"{Path(folder).stem}_{number}.cc"
        Path(folder, name).write_text("".join(source.text for source in unit), encoding="utf-8")
