# Local rewrites, a family to a file.

load("//cc:layers.bzl", "layer")

layer(
    name = "rules",
    deps = ["//cc/rewrite"],
)
