# Whole-graph work: inlining, folding, merging and pruning.

load("//cc:layers.bzl", "layers_after")

cc_library(
    name = "passes",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = layers_after("passes"),
    deps = ["//cc/rules"],
)
