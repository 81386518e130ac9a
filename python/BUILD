load("//tools/bazel:joined_sources.bzl", "joined_sources")

HEADERS = glob(["**/*.h"])

DEPS = [
    "//cc/cli",
    "//cc/edit",
    "//cc/pipeline",
    "@pybind11",
]

joined_sources(
    name = "binding_units",
    srcs = glob(["**/*.cc"]),
    hdrs = HEADERS,
    deps = DEPS,
)

cc_library(
    name = "binding",
    srcs = [":binding_units"] + HEADERS,
    # pybind11's templates are slow to optimise, and the time of a call goes to Python or to the core.
    copts = ["-O1"],
    linkstatic = True,
    deps = DEPS,
    alwayslink = True,
)

cc_binary(
    name = "_native.so",
    additional_linker_inputs = ["exports.lds"],
    linkopts = ["-Wl,--version-script=$(location exports.lds)"],
    linkshared = True,
    deps = [":binding"],
)
