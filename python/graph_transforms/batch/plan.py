"""What each model is called and where it goes, settled before any work."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from graph_transforms._options import Options
from graph_transforms.batch.folder import RESERVED_NAMES
from graph_transforms.batch.options import Settings

SAVED_MODEL_FILES = ("saved_model.pb", "saved_model.pbtxt")


@dataclass(frozen=True)
class Model:
    name: str
    path: Path
    settings: Settings

    @classmethod
    def at(cls, path: str, settings: Settings, name: str | None = None) -> "Model":
        return cls(_default_name(path) if name is None else name, Path(path), settings)

    @property
    def options(self) -> Options:
        return self.settings.options

    @property
    def output_name(self) -> str:
        if self.options["output_format"] == "saved_model":
            return self.name
        return self.name + (".pbtxt" if self.options["output_as_text"] else ".pb")


def _default_name(path: str) -> str:
    folder, name = os.path.split(os.path.normpath(path))
    if name in SAVED_MODEL_FILES:
        return os.path.basename(folder)
    stem, extension = os.path.splitext(name)
    return stem if extension in (".pb", ".pbtxt", ".meta", ".index", ".keras", ".h5", ".hdf5") else name


def check_names(models: Sequence[Model]) -> None:
    advice = "set name = in a --manifest"
    owners: dict[tuple[str, str], Model] = {}
    for model in models:
        if model.name in ("", ".", "..") or {"/", "\0"} & set(model.name) or model.output_name in RESERVED_NAMES:
            raise ValueError(f"{model.name!r} cannot be the name of the output for '{model.path}'; {advice}")
        for kind, name in ("name", model.name), ("output", model.output_name):
            owner = owners.setdefault((kind, name), model)
            if owner is not model:
                raise ValueError(f"'{owner.path}' and '{model.path}' would get the same {kind}, '{name}'; {advice}")


def inputs_of(model: Model) -> list[Path]:
    """What can be known without reading the model. Its worker checks the full list."""
    graphs = [model.path / name for name in SAVED_MODEL_FILES] if os.path.isdir(model.path) else []
    return [model.path, *graphs, *map(Path, model.settings.paths())]


def refuse_overwriting(inputs: Iterable[Path], out_dir: Path, output_names: Iterable[str]) -> None:
    """Refuses an input that is, or lies within, an output. `out_dir` holds no symbolic link."""
    prefix, names = os.path.join(out_dir, ""), set(output_names)
    for path in inputs:
        # An input may be a link to an output, or be reached through a link that an output replaces.
        link = os.path.join(os.path.realpath(path.parent), path.name)
        for spelling in os.path.realpath(path), link, os.path.normpath(path):
            name = spelling.removeprefix(prefix).partition("/")[0]
            if name in names:
                raise ValueError(f"writing '{prefix}{name}' would overwrite the input '{path}'; use another --out_dir")
