# The rewriter, matcher and worklist, and what is known of shapes, effects and frames.

load("//cc:layers.bzl", "layer")

layer(
    name = "rewrite",
    deps = ["//cc/runtime"],
)
