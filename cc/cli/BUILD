# The programs. Each is a function, so that the Python package's commands run the same code.

PROGRAMS = [
    "transform_graph",
    "summarize_graph",
    "compare_graphs",
    "strip_pruning_vars",
]

cc_library(
    name = "cli",
    srcs = [name + ".cc" for name in PROGRAMS] + [
        "flags.cc",
        "flags.h",
        "report_text.cc",
        "terminal.cc",
    ],
    hdrs = [
        "programs.h",
        "report_text.h",
        "terminal.h",
    ],
    visibility = ["//python:__pkg__"],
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
        ],
    )
]
