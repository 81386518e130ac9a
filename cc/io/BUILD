# Reading and writing models.

cc_library(
    name = "io",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = ["//cc/pipeline:__pkg__"],
    deps = [
        "//cc/graph",
        "//cc/runtime",
    ],
)
