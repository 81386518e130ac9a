"""Compiles the files of a library as a few translation units; join_sources.py says why."""

def _joined_sources(ctx):
    # The script reads our own headers, for the names that they declare.
    inherited = depset(transitive = [dep[CcInfo].compilation_context.headers for dep in ctx.attr.deps])
    headers = [header for header in inherited.to_list() if header.owner.workspace_name == ctx.label.workspace_name]
    units = ctx.actions.declare_directory(ctx.label.name + ".cc")
    ctx.actions.run(
        executable = ctx.file._python,
        arguments = [file.path for file in [ctx.file._script, units] + ctx.files.srcs],
        inputs = [ctx.file._script] + ctx.files.srcs + ctx.files.hdrs + headers,
        outputs = [units],
        mnemonic = "JoinSources",
        use_default_shell_env = True,
    )
    return DefaultInfo(files = depset([units]))

joined_sources = rule(
    _joined_sources,
    attrs = {
        "srcs": attr.label_list(allow_files = [".cc"]),
        "hdrs": attr.label_list(allow_files = True),
        "deps": attr.label_list(providers = [CcInfo]),
        "_python": attr.label(default = "@tensorflow//:python", allow_single_file = True),
        "_script": attr.label(default = "//tools/bazel:join_sources.py", allow_single_file = True),
    },
)
