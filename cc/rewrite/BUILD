# The rewriter, matcher and worklist, and what is known of shapes, effects and frames.

load("//cc:layers.bzl", "layers_after")

cc_library(
    name = "rewrite",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = layers_after("rewrite"),
    deps = ["//cc/runtime"],
)
