load("//tools/bazel:joined_sources.bzl", "joined_sources")

HEADERS = glob(["**/*.h"])

DEPS = [
    "//cc/cli",
    "//cc/pipeline",
    "@pybind11",
]

joined_sources(
    name = "binding_units",
    srcs = glob(["**/*.cc"]),
    hdrs = HEADERS,
    deps = DEPS,
)

cc_binary(
    name = "_native.so",
    srcs = [":binding_units"] + HEADERS,
    # pybind11's templates are slow to optimise, and the time of a call goes to Python or to the core.
    copts = ["-O1"],
    # Our copies of templates from TensorFlow's headers must not be mistaken for its own.
    linkopts = ["-Wl,--exclude-libs,ALL"],
    linkshared = True,
    deps = DEPS,
)
