# Nodes, edges and functions, and their encoding.

load("//cc:layers.bzl", "layer")

layer(
    name = "graph",
    generated = [":op_table.inc"],
    deps = ["//cc/tensor"],
)

genrule(
    name = "op_table",
    srcs = ["//tools/bazel:write_op_table"],
    outs = ["op_table.inc"],
    cmd = "$(location //tools/bazel:write_op_table) > $@ 2> /dev/null",
)
