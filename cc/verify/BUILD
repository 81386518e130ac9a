# Runs models, and compares what two of them compute.

load("//cc:layers.bzl", "layers_after")

cc_library(
    name = "verify",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = layers_after("verify"),
    deps = ["//cc/freeze"],
)
