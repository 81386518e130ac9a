"""The build back end's hook: compiles the extension with Bazel for wheels and editable installs."""

import os
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface
from hatchling.builders.wheel import WheelBuilderConfig

from tools import bazel_build
from tools.target import NEWEST, target_tensorflow

# tools/setup sets this: in a checkout, tools/build compiles incrementally against the TensorFlow in .venv.
SKIP_COMPILE = bool(os.environ.get("GRAPH_TRANSFORMS_SKIP_COMPILE"))


class ExtensionHook(BuildHookInterface[WheelBuilderConfig]):
    def dependencies(self) -> list[str]:
        if SKIP_COMPILE:
            return []
        bazel_build.require_compiler()  # Before pip downloads TensorFlow in vain.
        tensorflow = [] if target_tensorflow() else [f"tensorflow=={NEWEST}.*"]
        return [*tensorflow, "pybind11>=3,<4", *([] if bazel_build.bazel_on_path() else ["py-rattler>=0.30"])]

    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        self._scratch = tempfile.TemporaryDirectory()
        if SKIP_COMPILE:
            return
        tensorflow = target_tensorflow() or bazel_build.own_tensorflow()
        if version == "editable":
            bazel_build.build_extension(tensorflow, bazel_build.PACKAGE)
            return
        scratch = Path(self._scratch.name)
        bazel_build.build_extension(tensorflow, scratch)
        build_data["force_include"].update({str(file): f"graph_transforms/{file.name}" for file in scratch.iterdir()})
        build_data.update(pure_python=False, infer_tag=True)

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self._scratch.cleanup()
