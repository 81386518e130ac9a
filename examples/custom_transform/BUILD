# A transform_graph that has one more transform.
cc_binary(
    name = "transform_graph",
    srcs = ["fuse_relu6.cc"],
    deps = ["//:transform_graph_main"],
)
