"""The order of the folders. Each may depend only on those before it."""

load("//tools/bazel:joined_sources.bzl", "joined_sources")

LAYERS = [
    "tensor",
    "graph",
    "runtime",
    "rewrite",
    "rules",
    "passes",
    "io",
    "freeze",
    "edit",
    "verify",
    "inspect",
    "pipeline",
    "transforms",
    "cli",
]

def layer(name, deps, generated = [], exclude = [], **kwargs):
    """The library of all the files in a folder, visible to the layers after it."""
    later = ["//cc/%s:__pkg__" % other for other in LAYERS[LAYERS.index(name) + 1:]]
    hdrs = native.glob(["**/*.h"]) + generated
    joined_sources(
        name = name + "_units",
        srcs = native.glob(["**/*.cc"], exclude = exclude),
        hdrs = hdrs,
        deps = deps,
    )
    native.cc_library(
        name = name,
        srcs = [name + "_units"],
        hdrs = hdrs,
        linkstatic = True,
        visibility = later + ["//:__pkg__", "//cc/fuzz:__pkg__", "//python:__pkg__"],
        deps = deps,
        **kwargs
    )
