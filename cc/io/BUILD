# Files, checkpoints and SavedModels.

load("//cc:layers.bzl", "layers_after")

cc_library(
    name = "io",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = layers_after("io"),
    deps = [
        "//cc/passes",
        "@tensorflow//:framework",
    ],
)
