"""The order of the folders. Each may depend only on those before it."""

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

def layers_after(layer):
    """The visibility of a layer's library."""
    later = ["//cc/%s:__pkg__" % name for name in LAYERS[LAYERS.index(layer) + 1:]]
    return later + ["//:__pkg__", "//cc/fuzz:__pkg__", "//python:__pkg__"]
