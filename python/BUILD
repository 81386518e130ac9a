load("//tools/bazel:joined_sources.bzl", "joined_library")

joined_library(
    name = "binding",
    srcs = glob(["**/*.cc"]),
    hdrs = glob(["**/*.h"]),
    # pybind11's templates are slow to optimise, and the time of a call goes to Python or to the core.
    copts = ["-O1"],
    deps = [
        "//cc/cli",
        "//cc/pipeline",
        "@pybind11",
    ],
    alwayslink = True,
)

cc_binary(
    name = "_native.so",
    # Our copies of templates from TensorFlow's headers must not be mistaken for its own.
    linkopts = ["-Wl,--exclude-libs,ALL"],
    linkshared = True,
    deps = [":binding"],
)
