# Files, checkpoints and SavedModels.

load("//cc:layers.bzl", "layer")

layer(
    name = "io",
    deps = [
        "//cc/passes",
        "@tensorflow//:framework",
    ],
)
