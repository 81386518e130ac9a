"""The C++ folders include only what docs/architecture.md allows. Bazel checks dependencies, but not each header."""

import re
from pathlib import Path

import pytest

CC = Path(__file__).parents[1] / "cc"
LAYERS = re.findall(r'^    "(\w+)",$', (CC / "layers.bzl").read_text(), re.MULTILINE)


def includes(layer):
    files = [file for file in (CC / layer).rglob("*") if file.suffix in (".h", ".cc")]
    assert files
    return {header for file in files for header in re.findall(r'#include "(.*)"', file.read_text())}


@pytest.mark.parametrize("layer", LAYERS)
def test_a_folder_includes_only_those_before_it(layer):
    used = {header.split("/")[1] for header in includes(layer) if header.startswith("cc/")}
    assert used <= set(LAYERS[: LAYERS.index(layer) + 1])


@pytest.mark.parametrize("layer", [layer for layer in LAYERS if layer not in ("runtime", "io")])
def test_tensorflow_is_used_only_through_its_protos(layer):
    theirs = {header for header in includes(layer) if header.startswith(("tensorflow/", "tsl/", "xla/"))}
    assert {header for header in theirs if not header.endswith(".pb.h")} == set()
