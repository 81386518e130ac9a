# One file for each transform, or for close relatives. They register themselves.

load("//cc:layers.bzl", "layer")

layer(
    name = "transforms",
    deps = ["//cc/pipeline"],
    alwayslink = True,
)
