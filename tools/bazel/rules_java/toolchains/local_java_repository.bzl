"""Loaded by Bazel in every workspace. This one has no Java, so there is nothing to set up."""

def local_java_repository(**_kwargs):
    pass
