# TensorFlow's kernels, shape functions and session, behind our own types.

load("//cc:layers.bzl", "layer")

layer(
    name = "runtime",
    linkopts = ["-ldl"],
    deps = [
        "//cc/graph",
        "@tensorflow//:framework",
    ],
)
