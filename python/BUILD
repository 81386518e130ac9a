cc_binary(
    name = "_native.so",
    srcs = ["native.cc"],
    # Our copies of templates from TensorFlow's headers must not be mistaken for its own.
    linkopts = ["-Wl,--exclude-libs,ALL"],
    linkshared = True,
    deps = [
        "//cc/cli",
        "//cc/pipeline",
        "@pybind11",
    ],
)
