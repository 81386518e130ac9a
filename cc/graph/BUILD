# The graph, its tensors, and the rewriter. It depends on nothing else here.

cc_library(
    name = "graph",
    srcs = glob(
        ["*.cc"],
        exclude = [
            "weights.cc",
            "write_op_table.cc",
        ],
    ) + [":op_table.inc"],
    hdrs = glob(
        ["*.h"],
        exclude = ["weights.h"],
    ),
    visibility = ["//cc:__subpackages__"],
    deps = ["@tensorflow//:framework"],
)

cc_library(
    name = "weights",
    srcs = ["weights.cc"],
    hdrs = ["weights.h"],
    # What GCC needs to vectorise the loops. Neither flag changes a result.
    copts = [
        "-O3",
        "-fno-trapping-math",
    ],
    visibility = ["//cc:__subpackages__"],
    deps = [":graph"],
)

cc_binary(
    name = "write_op_table",
    srcs = ["write_op_table.cc"],
    deps = ["@tensorflow//:kernels"],
)

genrule(
    name = "op_table",
    srcs = [":write_op_table"],
    outs = ["op_table.inc"],
    cmd = "$(location :write_op_table) > $@ 2> /dev/null",
)
