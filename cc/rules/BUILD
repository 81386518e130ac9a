# Local rewrites, a family to a file.

load("//cc:layers.bzl", "layers_after")

cc_library(
    name = "rules",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = layers_after("rules"),
    deps = ["//cc/rewrite"],
)
