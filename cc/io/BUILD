# Reading and writing models.

cc_library(
    name = "io",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = ["//cc:__subpackages__"],
    deps = [
        "//cc/graph",
        "//cc/runtime",
    ],
)
