# Element types, weights that are not copied, and the vectorised arithmetic on them.

load("//cc:layers.bzl", "layer")

layer(
    name = "tensor",
    # What GCC needs to vectorise the loops. Neither flag changes a result.
    copts = [
        "-O3",
        "-fno-trapping-math",
    ],
    deps = ["@tensorflow//:protos"],
)
