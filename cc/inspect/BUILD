# Summary, structural comparison and timing.

load("//cc:layers.bzl", "layer")

layer(
    name = "inspect",
    deps = ["//cc/verify"],
)
