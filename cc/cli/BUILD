# The programs. Each is a function, so that the Python package's commands run the same code.

load("//cc:layers.bzl", "layer")

PROGRAMS = [
    "transform_graph",
    "summarize_graph",
    "compare_graphs",
    "strip_pruning_vars",
    "benchmark_model",
]

layer(
    name = "cli",
    exclude = ["main.cc"],
    deps = [
        "//cc/pipeline",
        "//cc/transforms",
    ],
)

[
    cc_library(
        name = name + "_main",
        srcs = ["main.cc"],
        local_defines = ["PROGRAM=" + function],
        visibility = ["//:__pkg__"],
        deps = [":cli"],
        alwayslink = True,
    )
    for name, function in zip(
        PROGRAMS,
        [
            "ParseFlagsAndTransformGraph",
            "ParseFlagsAndSummarizeGraph",
            "ParseFlagsAndCompareGraphs",
            "ParseFlagsAndStripPruningVars",
            "ParseFlagsAndBenchmarkModel",
        ],
    )
]
