# TensorFlow's kernels and shape functions, loaded when first needed.

cc_library(
    name = "runtime",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    linkopts = ["-ldl"],
    visibility = [
        "//cc/io:__pkg__",
        "//cc/passes:__pkg__",
    ],
    deps = ["//cc/graph"],
)
