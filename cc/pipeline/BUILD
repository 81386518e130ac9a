# From a transforms string and a model to a result and its report.

# What a transform is written against.
TRANSFORM_API = [
    "registry",
    "report",
    "scanner",
]

cc_library(
    name = "api",
    srcs = [name + ".cc" for name in TRANSFORM_API],
    hdrs = [name + ".h" for name in TRANSFORM_API] + ["json.h"],
    visibility = [
        "//:__pkg__",
        "//cc/transforms:__pkg__",
    ],
    deps = [
        "//cc/graph",
        "//cc/io",
        "//cc/passes",
    ],
)

cc_library(
    name = "pipeline",
    srcs = glob(
        ["*.cc"],
        exclude = [name + ".cc" for name in TRANSFORM_API],
    ),
    hdrs = glob(
        ["*.h"],
        exclude = [name + ".h" for name in TRANSFORM_API],
    ),
    visibility = [
        "//cc/cli:__pkg__",
        "//cc/fuzz:__pkg__",
        "//python:__pkg__",
    ],
    deps = [":api"],
)
