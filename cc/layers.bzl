"""The order of the folders. Each may depend only on those before it."""

load("//tools/bazel:joined_sources.bzl", "joined_library")

LAYERS = [
    "tensor",
    "graph",
    "runtime",
    "rewrite",
    "rules",
    "passes",
    "io",
    "freeze",
    "verify",
    "inspect",
    "pipeline",
    "transforms",
    "cli",
]

def layer(name, deps, generated = [], exclude = [], **kwargs):
    """The library of all the files in a folder, visible to the layers after it."""
    later = ["//cc/%s:__pkg__" % other for other in LAYERS[LAYERS.index(name) + 1:]]
    joined_library(
        name = name,
        srcs = native.glob(["**/*.cc"], exclude = exclude),
        hdrs = native.glob(["**/*.h"]) + generated,
        visibility = later + ["//:__pkg__", "//cc/fuzz:__pkg__", "//python:__pkg__"],
        deps = deps,
        **kwargs
    )
