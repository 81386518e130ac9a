"""The build back end: Hatchling's, with the hooks of hatch_build.py, which are not told what is being built."""

from typing import Any

from hatchling import build
from hatchling.build import build_editable, build_wheel, get_requires_for_build_editable, get_requires_for_build_wheel

__all__ = [
    "build_editable",
    "build_sdist",
    "build_wheel",
    "get_requires_for_build_editable",
    "get_requires_for_build_wheel",
]

building_sdist = False


def build_sdist(sdist_directory: str, config_settings: dict[str, Any] | None = None) -> str:
    global building_sdist
    building_sdist = True
    try:
        return build.build_sdist(sdist_directory, config_settings)
    finally:
        building_sdist = False
