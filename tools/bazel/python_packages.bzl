"""Repositories that expose the C++ side of packages installed in Python."""

_TENSORFLOW_HEADER_FOLDERS = [
    "Eigen",
    "absl",
    "google",
    "include",
    "ml_dtypes",
    "tensorflow",
    "tsl",
    "unsupported",
    "xla",
]

# The variables that decide which Python runs and which packages it sees.
_ENVIRONMENT = ["PATH", "PYTHONPATH", "PYTHON_BIN_PATH", "TENSORFLOW_FOLDER"]

def _find_python(ctx):
    """Describes the first Python with a supported TensorFlow: $PYTHON_BIN_PATH alone, or python3, then .venv."""
    chosen = ctx.os.environ.get("PYTHON_BIN_PATH")
    candidates = [chosen] if chosen else [ctx.which("python3") or "python3", ctx.workspace_root.get_child(".venv/bin/python")]
    script = ctx.path(Label("//tools/bazel:describe_python.py"))
    problems = []
    for python in candidates:
        result = ctx.execute([python, "-B", script])
        if result.return_code != 0:
            problems.append("%s is missing or older than Python 3.10" % python)
            continue
        found = json.decode(result.stdout)
        if not found["tensorflow"]:
            problems.append("%s has no tensorflow package" % python)
        elif found["tensorflow"]["refusal"]:
            problems.append("%s: %s" % (python, found["tensorflow"]["refusal"]))
        else:
            return found
    fail("\n\nThe build needs the tensorflow package, but:\n  %s\n" % "\n  ".join(problems) +
         "tools/build sets up .venv with it.\n")

def _tensorflow_repository(ctx):
    found = _find_python(ctx)
    folder = found["tensorflow"]["folder"]
    ctx.file("python", "#!/bin/sh\nexec '%s' \"$@\"\n" % found["python"].replace("'", "'\\''"))
    for name in _TENSORFLOW_HEADER_FOLDERS:
        ctx.symlink("%s/include/%s" % (folder, name), "include/" + name)
    for library in ["libtensorflow_framework.so.2", "libtensorflow_cc.so.2"]:
        ctx.symlink("%s/%s" % (folder, library), library)
    ctx.template("BUILD", Label("//tools/bazel:tensorflow.BUILD"), {"%{folder}": folder}, executable = False)

def _pybind11_repository(ctx):
    found = _find_python(ctx)
    if not found["pybind11"]:
        fail("\n\nThe Python extension needs pybind11. Run `%s -m pip install pybind11`.\n" % found["python"])
    if not ctx.path(found["headers"] + "/Python.h").exists:
        fail("\n\nThe Python extension needs Python.h, which is not in %s. " % found["headers"] +
             "Install Python's headers (on Debian and Ubuntu: `apt install python3-dev`).\n")
    ctx.symlink(found["pybind11"] + "/include", "include")
    ctx.symlink(found["headers"], "python")
    ctx.symlink(Label("//tools/bazel:pybind11.BUILD"), "BUILD")

tensorflow_repository = repository_rule(_tensorflow_repository, environ = _ENVIRONMENT, local = True)

pybind11_repository = repository_rule(_pybind11_repository, environ = _ENVIRONMENT, local = True)
