# Whole-graph work: inlining, folding, merging and pruning.

load("//cc:layers.bzl", "layer")

layer(
    name = "passes",
    deps = ["//cc/rules"],
)
