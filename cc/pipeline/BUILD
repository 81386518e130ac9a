# From a list of transforms and a model to a result and its report.

load("//cc:layers.bzl", "layers_after")

cc_library(
    name = "pipeline",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = layers_after("pipeline"),
    deps = ["//cc/inspect"],
)
