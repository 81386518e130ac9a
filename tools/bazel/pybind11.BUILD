cc_library(
    name = "pybind11",
    hdrs = glob([
        "include/**/*.h",
        "python/**/*.h",
    ]),
    includes = [
        "include",
        "python",
    ],
    visibility = ["//visibility:public"],
)
