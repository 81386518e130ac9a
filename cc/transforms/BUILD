# One file for each transform, or for close relatives. They register themselves.

cc_library(
    name = "transforms",
    srcs = glob([
        "*.cc",
        "*.h",
    ]),
    visibility = [
        "//cc/cli:__pkg__",
        "//cc/fuzz:__pkg__",
    ],
    deps = ["//cc/pipeline:api"],
    alwayslink = True,
)
