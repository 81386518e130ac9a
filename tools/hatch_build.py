"""The build back end's hook: compiles the extension with Bazel for wheels and editable installs."""

import os
import sys
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface
from hatchling.builders.wheel import WheelBuilderConfig

sys.path.insert(0, str(Path(__file__).parents[1]))  # Hatchling loads this file by its path.
from tools import bazel_build

# tools/setup sets this: in a checkout, tools/build compiles incrementally against the TensorFlow in .venv.
SKIP_COMPILE = bool(os.environ.get("GRAPH_TRANSFORMS_SKIP_COMPILE"))


class ExtensionHook(BuildHookInterface[WheelBuilderConfig]):
    def dependencies(self) -> list[str]:
        if SKIP_COMPILE:
            return []
        bazel_build.require_compiler()  # Before pip downloads TensorFlow in vain.
        tensorflow = [name for name in self.metadata.core.dependencies if name.startswith("tensorflow")]
        return [*tensorflow, "pybind11>=3,<4", *([] if bazel_build.bazel_on_path() else ["py-rattler>=0.30"])]

    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        self._scratch = tempfile.TemporaryDirectory()
        if SKIP_COMPILE:
            return
        if version == "editable":
            bazel_build.build_extension(bazel_build.EDITABLE_EXTENSION)
            return
        extension = Path(self._scratch.name, "_native.so")
        bazel_build.build_extension(extension)
        build_data["force_include"][str(extension)] = "graph_transforms/_native.so"
        build_data.update(pure_python=False, infer_tag=True)

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self._scratch.cleanup()
