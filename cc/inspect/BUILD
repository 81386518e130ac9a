# Summary, structural comparison and timing.

load("//cc:layers.bzl", "layers_after")

cc_library(
    name = "inspect",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = layers_after("inspect"),
    deps = ["//cc/verify"],
)
