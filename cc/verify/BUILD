# Runs models, and compares what two of them compute.

load("//cc:layers.bzl", "layer")

layer(
    name = "verify",
    deps = ["//cc/freeze"],
)
