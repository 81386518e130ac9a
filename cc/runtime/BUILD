# TensorFlow's kernels, shape functions and session, behind our own types.

load("//cc:layers.bzl", "layers_after")

cc_library(
    name = "runtime",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    linkopts = ["-ldl"],
    visibility = layers_after("runtime"),
    deps = [
        "//cc/graph",
        "@tensorflow//:framework",
    ],
)
