# libFuzzer programs for the parsers written here. They build only with --config=fuzz.

[
    cc_binary(
        name = name,
        srcs = [name + ".cc"],
        linkopts = ["-fsanitize=fuzzer"],
        tags = ["manual"],
        deps = [
            "//cc/pipeline",
            "//cc/transforms",
        ],
    )
    for name in [
        "model",
        "npz",
        "range_log",
        "saved_model",
        "scanner",
    ]
]
