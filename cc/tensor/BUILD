# Element types, weights that are not copied, and the vectorised arithmetic on them.

load("//cc:layers.bzl", "layers_after")

cc_library(
    name = "tensor",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    # What GCC needs to vectorise the loops. Neither flag changes a result.
    copts = [
        "-O3",
        "-fno-trapping-math",
    ],
    visibility = layers_after("tensor"),
    deps = ["@tensorflow//:protos"],
)
