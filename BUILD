package(default_visibility = ["//visibility:public"])

[
    cc_binary(
        name = name,
        deps = ["//cc/cli:%s_main" % name],
    )
    for name in [
        "transform_graph",
        "summarize_graph",
        "compare_graphs",
        "strip_pruning_vars",
        "benchmark_model",
    ]
]

# Link this with your own transforms for a transform_graph that has them too; see docs/custom-transforms.md.
cc_library(
    name = "transform_graph_main",
    deps = [
        "//cc/cli:transform_graph_main",
        "//cc/pipeline",
    ],
)
