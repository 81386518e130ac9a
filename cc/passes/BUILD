# Rewrites that more than one transform, or the loading of a model, is made of.

cc_library(
    name = "passes",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = ["//cc/pipeline:__pkg__"],
    deps = [
        "//cc/graph",
        "//cc/graph:weights",
        "//cc/runtime",
    ],
)
