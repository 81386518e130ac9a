"""Loaded by Bazel in every workspace. This one has no Java, so there is nothing to set up."""

def rules_java_dependencies():
    pass

def rules_java_toolchains():
    pass
