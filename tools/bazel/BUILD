exports_files(["join_sources.py"])

# Set for wheels, which must not name the folder that TensorFlow was in while they were built.
config_setting(
    name = "relocatable",
    define_values = {"relocatable": "true"},
    visibility = ["//visibility:public"],
)

cc_binary(
    name = "write_op_table",
    srcs = ["write_op_table.cc"],
    visibility = ["//cc/graph:__pkg__"],
    deps = ["@tensorflow//:kernels"],
)
