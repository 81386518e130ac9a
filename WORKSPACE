workspace(name = "graph_transforms")

load("//tools/bazel:python_packages.bzl", "pybind11_repository", "tensorflow_repository")

# Bazel downloads nothing: the libraries come from packages installed in Python.
tensorflow_repository(name = "tensorflow")

pybind11_repository(name = "pybind11")

local_repository(
    name = "rules_cc",
    path = "tools/bazel/rules_cc",
)
