# From a stored model to one graph with its interface, state and tables.

load("//cc:layers.bzl", "layer")

layer(
    name = "freeze",
    deps = ["//cc/io"],
)
