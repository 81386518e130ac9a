# Nodes, edges and functions, and their encoding.

load("//cc:layers.bzl", "layers_after")

cc_library(
    name = "graph",
    srcs = glob(["*.cc"]) + [":op_table.inc"],
    hdrs = glob(["*.h"]),
    visibility = layers_after("graph"),
    deps = ["//cc/tensor"],
)

genrule(
    name = "op_table",
    srcs = ["//tools/bazel:write_op_table"],
    outs = ["op_table.inc"],
    cmd = "$(location //tools/bazel:write_op_table) > $@ 2> /dev/null",
)
