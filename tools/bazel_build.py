"""Runs `bazel build` for tools/build and for pip, providing Bazel when the machine has none."""

import asyncio
import filecmp
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from tools.target import BUILT_FOR, TensorFlow, tensorflow_of

ROOT = Path(__file__).resolve().parent.parent
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "graph-transforms"
BAZEL_VERSION = (ROOT / ".bazelversion").read_text().strip()
EXTENSION = "python/_native.so"
PACKAGE = ROOT / "python/graph_transforms"


def require_compiler() -> None:
    compiler = os.environ.get("CC", "g++")
    if not shutil.which(compiler):
        sys.exit(
            f"graph-transforms is built from C++, but the compiler '{compiler}' was not found. "
            "Install g++ (on Debian and Ubuntu: `apt install g++`), or name another compiler in CC."
        )


def bazel_on_path() -> str | None:
    """Returns a Bazel of the major version that the workspace is written for, if there is one."""
    wanted = f"bazel {BAZEL_VERSION.split('.')[0]}."
    for program in filter(None, map(shutil.which, ("bazel", "bazelisk"))):
        if subprocess.run([program, "--version"], cwd=ROOT, capture_output=True, text=True).stdout.startswith(wanted):
            return program
    return None


def install_bazel() -> Path:
    """Installs conda-forge's Bazel and its JDK into the cache, once, and returns their prefix."""
    prefix = CACHE / f"bazel-{BAZEL_VERSION}"
    complete = prefix / ".complete"
    if not complete.exists():
        import rattler  # pip installs it only where there is no Bazel on PATH.

        async def install() -> None:
            system = rattler.VirtualPackage.detect()
            packages = await rattler.solve(["conda-forge"], [f"bazel=={BAZEL_VERSION}"], virtual_packages=system)
            await rattler.install(packages, target_prefix=prefix, show_progress=False)

        print(f"Installing Bazel {BAZEL_VERSION} into {prefix}", file=sys.stderr)
        try:
            asyncio.run(install())
        except Exception as error:  # rattler's errors have no common base class.
            sys.exit(f"Could not install Bazel from conda-forge: {error}\nPut Bazel {BAZEL_VERSION} on PATH instead.")
        complete.touch()
    return prefix


def bazel_command() -> list[str]:
    if program := bazel_on_path():
        return [program]
    prefix = install_bazel()
    # The package's own `bazel` script does the same, but splits arguments that hold spaces.
    return [
        str(prefix / "bin/bazel-real"),
        f"--output_user_root={prefix / 'share/bazel'}",
        f"--server_javabase={prefix / 'lib/jvm'}",
    ]


def build(tensorflow: TensorFlow, arguments: Sequence[str], startup_options: Sequence[str] = ()) -> None:
    """Builds for this Python. All checkouts and pip runs share one cache of compiled objects."""
    require_compiler()
    options = [
        f"--repo_env=PYTHON_BIN_PATH={sys.executable}",
        f"--repo_env=TENSORFLOW_FOLDER={tensorflow.folder}",
        f"--disk_cache={CACHE / 'objects'}",
        "--experimental_disk_cache_gc_max_size=2G",
        *shlex.split(os.environ.get("BAZEL_BUILD_FLAGS", "")),
    ]
    if status := subprocess.call([*bazel_command(), *startup_options, "build", *options, *arguments], cwd=ROOT):
        sys.exit(status)


def copy_extension(tensorflow: TensorFlow, bazel_bin: Path, folder: Path) -> None:
    built, destination = bazel_bin / EXTENSION, folder / Path(EXTENSION).name
    if not (destination.exists() and filecmp.cmp(built, destination)):
        destination.unlink(missing_ok=True)  # Writing in place would crash a process that has it loaded.
        shutil.copy2(built, destination)
    record, text = folder / BUILT_FOR, f"{tensorflow.release}\n"
    if not (record.exists() and record.read_text() == text):
        record.write_text(text)


def build_extension(tensorflow: TensorFlow, folder: Path) -> None:
    """Builds the extension alone, leaving no server, output tree or link to pip's temporary folders behind."""
    with tempfile.TemporaryDirectory() as scratch:
        build(
            tensorflow,
            ["--define=relocatable=true", f"--symlink_prefix={scratch}/bazel-", EXTENSION],
            startup_options=["--batch", f"--output_base={scratch}/output"],
        )
        copy_extension(tensorflow, Path(scratch, "bazel-bin"), folder)


def own_tensorflow() -> TensorFlow:
    return tensorflow_of(sys.executable) or sys.exit(f"The build needs TensorFlow, and {sys.executable} has none.")


def main(arguments: Sequence[str]) -> None:
    tensorflow = own_tensorflow()
    build(tensorflow, arguments or ["//..."])
    if not arguments:
        copy_extension(tensorflow, ROOT / "bazel-bin", PACKAGE)


if __name__ == "__main__":
    main(sys.argv[1:])
