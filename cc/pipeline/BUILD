# From a list of transforms and a model to a result and its report.

load("//cc:layers.bzl", "layer")

layer(
    name = "pipeline",
    deps = [
        "//cc/edit",
        "//cc/inspect",
    ],
)
