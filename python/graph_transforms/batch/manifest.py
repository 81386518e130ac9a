"""Reads a manifest: a TOML file with a [defaults] table and one [[models]] table per model."""

import re
import sys
from pathlib import Path
from typing import Any

from graph_transforms._arguments import is_path
from graph_transforms.batch.options import MODEL_OPTIONS, Settings, absolute, refuse_unknown
from graph_transforms.batch.plan import Model


def read_manifest(path: Path, overrides: Settings) -> tuple[Settings, list[Model]]:
    """Returns the defaults with `overrides` applied, and the models, whose own keys win over both."""
    where = f"manifest '{path}'"
    try:
        document = _parse(path)
        refuse_unknown(document, ("defaults", "models"))
        table, entries = document.get("defaults", {}), document.get("models", [])
        if not isinstance(table, dict):
            raise ValueError("write the defaults under [defaults], in single brackets")
        if not isinstance(entries, list) or not all(isinstance(entry, dict) for entry in entries):
            raise ValueError('write each model under its own [[models]], in double brackets, with path = "..."')
        where = f"manifest '{path}', [defaults]"
        defaults = Settings.defaults() | _settings(table, path.parent) | overrides
        models = []
        for number, entry in enumerate(entries, 1):
            where = f"manifest '{path}', model {number}"
            models.append(_model(entry, defaults, path.parent))
    except OSError as error:
        raise ValueError(f"cannot read the {where}: {error.strerror}") from None
    except ValueError as error:
        raise ValueError(f"{where}: {error}") from None
    return defaults, models


def _parse(path: Path) -> dict[str, Any]:
    if sys.version_info >= (3, 11):
        import tomllib
    else:
        import tomli as tomllib

    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise ValueError("it is not UTF-8 text (UTF-16, perhaps); save it as UTF-8") from None
    try:
        return tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        # The fault may be invisible in an editor, as a no-break space is.
        number = re.search(r"\(at line (\d+),", str(error))
        line = ", in " + ascii(text.split("\n")[int(number[1]) - 1][:200]) if number else ""
        raise ValueError(f"it is not valid TOML: {error}{line}") from None


def _settings(table: dict[str, Any], folder: Path, own_keys: tuple[str, ...] = ()) -> Settings:
    refuse_unknown(table, (*own_keys, "format", *MODEL_OPTIONS))
    if "format" in table and "output_format" in table:
        raise ValueError("format and output_format are the same key; keep one")
    options = {"output_format" if key == "format" else key: table[key] for key in table if key not in own_keys}
    return Settings.of(options, folder)


def _model(entry: dict[str, Any], defaults: Settings, folder: Path) -> Model:
    settings = _settings(entry, folder, ("path", "name"))
    if not is_path(entry.get("path")):
        raise ValueError('it needs path = "..."')
    if not isinstance(entry.get("name", ""), str):
        raise ValueError(f"name must be a string, not {entry['name']!r}")
    return Model.at(absolute(entry["path"], folder), defaults | settings, entry.get("name"))
