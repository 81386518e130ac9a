"""The build back end: Hatchling, given a version and requirements that tie a wheel to one release of TensorFlow."""

import os
from typing import Any

from hatchling.builders.constants import EDITABLES_REQUIREMENT
from hatchling.builders.sdist import SdistBuilder
from hatchling.builders.wheel import WheelBuilder
from hatchling.metadata.core import load_toml

from tools.target import NEWEST, target_tensorflow


def _sdist_builder() -> SdistBuilder:
    """A source distribution serves every release, so its requirements stay dynamic."""
    config = load_toml("pyproject.toml")
    config["project"].update(version=config["tool"]["graph-transforms"]["version"], dynamic=["dependencies"])
    return SdistBuilder(os.getcwd(), config=config)


def _wheel_builder() -> WheelBuilder:
    config = load_toml("pyproject.toml")
    ours = config["tool"]["graph-transforms"]
    found = target_tensorflow()
    distribution, release = (found.distribution, found.release) if found else ("tensorflow", NEWEST)
    tensorflow = [f"{distribution}=={release}.*"] if distribution else []
    config["project"].update(
        version=f"{ours['version']}+tf{release}", dependencies=tensorflow + ours["dependencies"], dynamic=[]
    )
    return WheelBuilder(os.getcwd(), config=config)


def _build(builder: SdistBuilder | WheelBuilder, directory: str, kind: str) -> str:
    return os.path.basename(next(builder.build(directory=directory, versions=[kind])))


def build_sdist(sdist_directory: str, config_settings: Any = None) -> str:
    return _build(_sdist_builder(), sdist_directory, "standard")


def get_requires_for_build_wheel(config_settings: Any = None) -> list[str]:
    return list(_wheel_builder().config.dependencies)


def build_wheel(wheel_directory: str, config_settings: Any = None, metadata_directory: str | None = None) -> str:
    return _build(_wheel_builder(), wheel_directory, "standard")


def get_requires_for_build_editable(config_settings: Any = None) -> list[str]:
    return [*get_requires_for_build_wheel(), EDITABLES_REQUIREMENT]


def build_editable(wheel_directory: str, config_settings: Any = None, metadata_directory: str | None = None) -> str:
    return _build(_wheel_builder(), wheel_directory, "editable")
