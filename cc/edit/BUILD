# The edits that users make themselves: checked ones to a graph, and joining two models.

load("//cc:layers.bzl", "layer")

layer(
    name = "edit",
    deps = ["//cc/freeze"],
)
