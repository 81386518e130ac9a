# One file for each transform, or for close relatives. They register themselves.

load("//cc:layers.bzl", "layers_after")

cc_library(
    name = "transforms",
    srcs = glob([
        "**/*.cc",
        "**/*.h",
    ]),
    visibility = layers_after("transforms"),
    deps = ["//cc/pipeline"],
    alwayslink = True,
)
