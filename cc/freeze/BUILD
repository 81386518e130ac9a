# From a stored model to one graph with its interface, state and tables.

load("//cc:layers.bzl", "layers_after")

cc_library(
    name = "freeze",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = layers_after("freeze"),
    deps = ["//cc/io"],
)
