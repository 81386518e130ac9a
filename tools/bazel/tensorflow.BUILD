# The headers are a small part of the wheel's 18,000: listing them all slows every build. Some folders move
# between releases, and a pattern that matches nothing does no harm.

# The Python that has this TensorFlow, for the steps of the build that are scripts.
exports_files(["python"])

# TensorFlow's protocol buffers, with the Abseil, protobuf, Eigen and JsonCpp that it was built with.
cc_library(
    name = "protos",
    srcs = ["libtensorflow_framework.so.2"],
    hdrs = glob([
        "include/Eigen/**",
        "include/absl/**",
        "include/google/**",
        "include/include/json/*",
        "include/tensorflow/core/example/*.pb.h",
        "include/tensorflow/core/framework/*.pb.h",
        "include/tensorflow/core/protobuf/*.pb.h",
        "include/tsl/protobuf/*.pb.h",
        "include/xla/tsl/protobuf/*.pb.h",
    ]),
    # These change the layout of TensorFlow's types, so they must be what the wheel was built with.
    defines = [
        "NDEBUG",
        "EIGEN_MAX_ALIGN_BYTES=64",
        "_GLIBCXX_USE_CXX11_ABI=1",
    ],
    includes = [
        "include",
        "include/external/zlib",
        "include/include",
    ],
    # Lets a program run after it is copied out of bazel-bin.
    linkopts = select({
        "@graph_transforms//tools/bazel:relocatable": [],
        "//conditions:default": ["'-Wl,-rpath,%{folder}'"],
    }) + [
        "-ldl",
        "-pthread",
    ],
    visibility = ["//visibility:public"],
)

# TensorFlow's own classes, which only two folders may use.
cc_library(
    name = "framework",
    hdrs = glob([
        "include/external/zlib/*",
        "include/ml_dtypes/**",
        "include/tensorflow/cc/saved_model/*",
        "include/tensorflow/core/common_runtime/*",
        "include/tensorflow/core/config/*",
        "include/tensorflow/core/framework/**",
        "include/tensorflow/core/graph/**",
        "include/tensorflow/core/lib/**",
        "include/tensorflow/core/platform/**",
        "include/tensorflow/core/profiler/lib/*",
        "include/tensorflow/core/protobuf/**",
        "include/tensorflow/core/public/*",
        "include/tensorflow/core/util/**",
        "include/tsl/**",
        "include/unsupported/**",
        "include/xla/tsl/**",
    ]),
    visibility = [
        "@graph_transforms//cc/io:__pkg__",
        "@graph_transforms//cc/runtime:__pkg__",
    ],
    deps = [":protos"],
)

# Every op and kernel, registered as the program starts. That is slow, so the commands load it on demand instead.
cc_library(
    name = "kernels",
    srcs = ["libtensorflow_cc.so.2"],
    linkopts = ["-Wl,--no-as-needed"],
    visibility = ["@graph_transforms//tools/bazel:__pkg__"],
    deps = [":framework"],
)
